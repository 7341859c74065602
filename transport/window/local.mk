libplait_transport_la_SOURCES += \
	%D%/access.c \
	%D%/answer.c \
	%D%/direct.c \
	%D%/grant.c \
	%D%/holder.h \
	%D%/lease.c \
	%D%/owner.h \
	%D%/partner.c \
	%D%/partner.h \
	%D%/protocol.h \
	%D%/question.c \
	%D%/table.c \
	%D%/windows.h
