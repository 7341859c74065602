check_PROGRAMS += %D%/job
%C%_job_SOURCES = \
	%D%/groups.c \
	%D%/job.c \
	%D%/job.h \
	%D%/messages.c \
	%D%/misuse.c \
	%D%/regions.c \
	%D%/requests.c \
	%D%/scenes.c

TESTS += %D%/groups.sh %D%/messages.sh %D%/endings.sh
EXTRA_DIST += %D%/groups.sh %D%/messages.sh %D%/endings.sh
