check_PROGRAMS += %D%/shapes %D%/properties %D%/job
TESTS += %D%/shapes %D%/properties %D%/job.sh
EXTRA_DIST += %D%/job.sh

MESH_ALGEBRA_LIBS = runtime/mesh/libalgebra.la libplait-transport.la $(CMOCKA_LIBS)

%C%_shapes_CPPFLAGS = $(INTERNAL_CPPFLAGS)
%C%_shapes_LDADD = $(MESH_ALGEBRA_LIBS)

%C%_properties_SOURCES = %D%/properties.c %D%/model.c %D%/model.h
%C%_properties_CPPFLAGS = $(INTERNAL_CPPFLAGS)
%C%_properties_LDADD = $(MESH_ALGEBRA_LIBS)

%C%_job_SOURCES = %D%/job.c %D%/model.c %D%/model.h
