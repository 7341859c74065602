noinst_PROGRAMS += %D%/server %D%/client
EMBED_COMMON = %D%/card.c %D%/card.h %D%/loop.c %D%/loop.h %D%/protocol.h
%C%_server_SOURCES = %D%/server.c $(EMBED_COMMON)
%C%_server_LDADD = libplait-transport.la
%C%_client_SOURCES = %D%/client.c $(EMBED_COMMON)
%C%_client_LDADD = libplait-transport.la

TESTS += %D%/test.sh
EXTRA_DIST += %D%/test.sh
