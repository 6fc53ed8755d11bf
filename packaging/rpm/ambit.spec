# packaging/make-rpm puts the version in front.
#
# `--with portable` links every library but the C library statically. The package then needs nothing but
# glibc, so one that is built on Debian can be installed on a system with other library versions.
%bcond_with portable

%global python_directory %{?python3_sitelib}%{!?python3_sitelib:%{_datadir}/ambit/python}
# The examples and the Python package do not make their interpreters a requirement.
%global __requires_exclude_from ^(%{_datadir}|%{python_directory})/
# ambit-run knows its two helpers by their build ids, which must stay as they are.
%global debug_package %{nil}
%global _build_id_links none
# The programs that ambit-run carries are included by the assembler, and libambit.a is linked in two steps.
%global _lto_cflags %{nil}

Name:           ambit
Version:        %{ambit_version}
Release:        1%{?dist}
Summary:        Sandbox for AI agents, bounded by a reviewed policy
License:        Apache-2.0
Source0:        ambit-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  bison clang flex gcc make pkgconf-pkg-config python3-devel
BuildRequires:  fuse3-devel jansson-devel libarchive-devel libbpf-devel libev-devel libidn2-devel
BuildRequires:  libmd-devel libpsl-devel libseccomp-devel libsodium-devel libunistring-devel
BuildRequires:  llhttp-devel openssl-devel
BuildRequires:  glibc-static libsodium-static
# Fedora packages none of these three.
BuildRequires:  %{_libdir}/libfuse3.a %{_libdir}/libjansson.a %{_libdir}/libmd.a

Requires:       ca-certificates diffutils e2fsprogs
# These are opened only when they are needed, which rpmbuild cannot see.
Requires:       libarchive.so.13()(64bit) libssl.so.3()(64bit)
Recommends:     publicsuffix-list skopeo
Suggests:       git-core openssh-clients python3 sudo

%description
Ambit compiles a short allowlist of files, commands, hosts and limits into a
seccomp program, an eBPF connect filter and a mount plan. A small enforcer
loads them and starts a command, with or without root. Review tools explain
each verdict, and prove that a change to a policy allows nothing new.

It needs Linux 6.1 or later. Nothing is installed setuid.

%prep
%setup -q

%build
%if %{with portable}
mkdir archives
for name in bpf elf ev idn2 jansson md psl seccomp sodium unistring z; do
    ln -s "$(cc -print-file-name=lib$name.a)" archives/
done
export LDFLAGS="$LDFLAGS -Larchives" PKG_CONFIG='pkg-config --static'
%endif
%make_build

%install
%make_install PREFIX=%{_prefix} LIBDIR=%{_libdir} PYTHONDIR=%{python_directory}
# rpmbuild finds the provides of a library, and strips it, only if it is executable.
chmod 755 %{buildroot}%{_libdir}/libambit.so.0

%files
%{_bindir}/ambit
%{_bindir}/ambit-run
%{_prefix}/libexec/ambit/
%{_libdir}/libambit.*
%{_libdir}/pkgconfig/libambit.pc
%{_includedir}/ambit.h
%{?python3_sitelib:%{python3_sitelib}/ambit/}
%{_datadir}/ambit/
%{_datadir}/bash-completion/completions/ambit*
%{_datadir}/vim/vimfiles/*/ambit.vim
%{_datadir}/zsh/site-functions/_ambit
%{_mandir}/man*/*ambit*
%doc %{_datadir}/doc/ambit/
