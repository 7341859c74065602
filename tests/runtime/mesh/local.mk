check_PROGRAMS += %D%/shapes %D%/properties
TESTS += %D%/shapes %D%/properties

MESH_ALGEBRA_LIBS = runtime/mesh/libalgebra.la libplait-transport.la $(CMOCKA_LIBS)

%C%_shapes_CPPFLAGS = $(INTERNAL_CPPFLAGS)
%C%_shapes_LDADD = $(MESH_ALGEBRA_LIBS)

%C%_properties_SOURCES = %D%/properties.c %D%/model.c %D%/model.h
%C%_properties_CPPFLAGS = $(INTERNAL_CPPFLAGS)
%C%_properties_LDADD = $(MESH_ALGEBRA_LIBS)
