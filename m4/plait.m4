# PLAIT_RUNTIME_NEEDS(PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# Sets PREFIX_CFLAGS and PREFIX_LIBS from pkg-config, or stops and says how to get the library.
AC_DEFUN([PLAIT_RUNTIME_NEEDS], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR(
[the runtime needs $2, which pkg-config did not find.
Install $3 (Debian, Ubuntu) or $4 (Fedora, RHEL), or add the
folder that holds its .pc file to PKG_CONFIG_PATH. To build the transport
alone, which does not need it, pass --disable-runtime.

$$1_PKG_ERRORS])])])

# PLAIT_BACKEND(NAME, PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# Adds --with-NAME, and sets have_NAME, the conditional HAVE_PREFIX, PREFIX_CFLAGS and PREFIX_LIBS.
AC_DEFUN([PLAIT_BACKEND], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out the $1 backend])], [], [with_$1=auto])
have_$1=no
AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES([$2], [$3], [have_$1=yes], [:])])
AS_IF([test "$with_$1,$have_$1" = yes,no], [AC_MSG_ERROR(
[--with-$1 needs $3: install $4 (Debian, Ubuntu) or
$5 (Fedora, RHEL), or add the folder of its .pc file to PKG_CONFIG_PATH.])])
AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])
])

# PLAIT_SANITIZER
# Adds --enable-sanitizer, and sets SANITIZER to its kind and SANITIZER_FLAGS to its flags.
AC_DEFUN([PLAIT_SANITIZER], [
AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=KIND], [build with address (ASan and UBSan) or thread])],
    [], [enable_sanitizer=no])
SANITIZER=$enable_sanitizer
AS_CASE([$enable_sanitizer],
    [no], [SANITIZER= SANITIZER_FLAGS=],
    [address], [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-omit-frame-pointer"],
    [thread], [SANITIZER_FLAGS=-fsanitize=thread],
    [AC_MSG_ERROR([--enable-sanitizer takes address or thread, not $enable_sanitizer])])
AC_SUBST([SANITIZER])
AC_SUBST([SANITIZER_FLAGS])
])
