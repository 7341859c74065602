AC_PREREQ([2.69])
AC_INIT([plait], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([transport/include/plait/transport.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects -Wall -Werror])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([runtime],
    [AS_HELP_STRING([--disable-runtime], [build libplait-transport alone, without PMIx])],
    [], [enable_runtime=yes])
AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [make compiler warnings fatal])],
    [], [enable_werror=no])
AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=KIND], [build with `address' (ASan and UBSan) or `thread'])],
    [], [enable_sanitizer=no])

AS_CASE([$enable_sanitizer],
    [no], [SANITIZER= SANITIZER_FLAGS=],
    [address], [SANITIZER=address SANITIZER_FLAGS="-fsanitize=address,undefined -fno-omit-frame-pointer"],
    [thread], [SANITIZER=thread SANITIZER_FLAGS=-fsanitize=thread],
    [AC_MSG_ERROR([--enable-sanitizer takes `address' or `thread', not `$enable_sanitizer'])])
AC_SUBST([SANITIZER])
AC_SUBST([SANITIZER_FLAGS])

WARNINGS="-Wall -Wextra -Wshadow"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_LINK_IFELSE([AC_LANG_PROGRAM([], [return !__builtin_thread_pointer();])],
    [AC_DEFINE([HAVE_THREAD_POINTER], [1], [Whether __builtin_thread_pointer works.])])

AS_IF([test "$enable_runtime" = yes], [
    PKG_CHECK_MODULES([PMIX], [pmix >= 4.2])
    PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0])
    PKG_CHECK_MODULES([JANSSON], [jansson])
])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes], [have_mpi=no])

AM_CONDITIONAL([RUNTIME], [test "$enable_runtime" = yes])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
