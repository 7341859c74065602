# PLAIT_RUNTIME_NEEDS(PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# Sets PREFIX_CFLAGS and PREFIX_LIBS from pkg-config, or stops and says how to get the library.
AC_DEFUN([PLAIT_RUNTIME_NEEDS], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR(
[the runtime needs $2, which pkg-config did not find.
Install $3 (Debian, Ubuntu) or $4 (Fedora, RHEL), or add the
folder that holds its .pc file to PKG_CONFIG_PATH. To build the transport
alone, which does not need it, pass --disable-runtime.

$$1_PKG_ERRORS])])])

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
