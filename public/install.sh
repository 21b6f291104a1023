#!/bin/sh
# Installs the `muster` command from a Muster service. Given a token's URL, it then runs `muster install`,
# which writes and starts the agent's systemd unit.
#
#   curl -fsS HOST/install.sh | MUSTER_SECRET=... sh -s -- \
#     [--prefix DIR] [--etcd-version X.Y.Z [--etcd-mirror URL]] [URL [flags of muster run]]
#
# MUSTER_URL may give the URL. With --etcd-version it also installs that official release of etcd.
# Nothing runs before the last line, so a script that was cut short does nothing.

# The service fills these in.
describe_service() {
  service=@SERVICE@
  why_none=@WHY_NONE@
  # A line for each executable: its name, its SHA-256, and what `uname -m` prints where it runs.
  executables=@EXECUTABLES@
}

fail() {
  printf 'install.sh: %s\n' "$1" >&2
  exit "${2:-1}"
}

usage() {
  fail "${1:+$1
}usage: sh -s -- [--prefix DIR] [--etcd-version X.Y.Z [--etcd-mirror URL]] [URL [flags of muster run]]" 2
}

require_tools() {
  for tool; do
    command -v "$tool" > /dev/null || fail "this needs $tool. Nothing was changed"
  done
}

choose_executable() {
  machine=$(uname -m)
  [ "$(uname -s)" = Linux ] || fail "muster runs only on Linux. Nothing was changed"
  while read -r name checksum machines; do
    case " $machines " in *" $machine "*) return ;; esac
  done << END
$executables
END
  fail "$service has no muster for the architecture $machine. $why_none Nothing was changed"
}

is_wanted() {
  [ -f "$1" ] && [ "$(sha256sum < "$1" | cut -d' ' -f1)" = "$checksum" ]
}

# Notes the folders that it makes, innermost first, so that a failure can take them away again.
make_folder() {
  [ ! -d "$1" ] || return 0
  make_folder "$(dirname "$1")" && mkdir -m 755 "$1" && made="$1
$made"
}

clean_up() {
  [ -z "$draft" ] || rm -f "$draft" "$draft.gz"
  [ -z "$etcd_draft" ] || rm -rf "$etcd_draft"
  printf %s "$made" | while IFS= read -r folder; do rmdir "$folder" 2> /dev/null; done
}

# Beside the target, so that one rename puts it in place.
download() {
  [ ! -d "$bin/muster" ] || fail "$bin/muster is a folder. Nothing was changed"
  { make_folder "$bin" && draft=$(mktemp "$bin/.muster.XXXXXX"); } ||
    fail "cannot write to $bin. Run this as root, or give --prefix DIR"
  curl -fsS --retry 5 --speed-limit 1000 --speed-time 60 -o "$draft.gz" "$service/downloads/$name.gz" ||
    fail "the download from $service failed, or was cut short. Nothing was changed: run this again"
  { gzip -dc < "$draft.gz" > "$draft" && is_wanted "$draft"; } ||
    fail "the download does not match its checksum, or $bin is full. Nothing was changed: run this again"
  chmod 755 "$draft"
}

# One of this script's own flags, and its value.
take_flag() {
  case $2 in '' | --*) usage "$1 needs a value" ;; esac
  case $1 in
    --prefix) prefix=$2 ;;
    --etcd-version) etcd_version=$2 ;;
    --etcd-mirror) mirror=$2 ;;
  esac
}

is_number() {
  case $1 in '' | 0?* | *[!0-9]* | ?????*) return 1 ;; esac
}

choose_etcd() {
  etcd_version=${etcd_version#v}
  minor=${etcd_version#3.} && patch=${minor#*.} && minor=${minor%%.*}
  { is_number "$minor" && is_number "$patch" && [ "$etcd_version" = "3.$minor.$patch" ] && [ "$minor" -ge 4 ]; } ||
    usage "--etcd-version takes a release from 3.4.0 on, with all three numbers, such as 3.6.14"
  case ${mirror:=https://github.com/etcd-io/etcd/releases/download} in
    https://?*) redirects='=https' ;;
    http://?* | file:///*) redirects='=http,https' ;;
    *) usage "--etcd-mirror takes an https://, http:// or file:/// URL" ;;
  esac
  # etcd itself is last, so that it is replaced last.
  etcd_programs='etcdctl etcdutl etcd'
  [ "$minor" != 4 ] || etcd_programs='etcdctl etcd'
  case $name in
    *-arm64) release=etcd-v$etcd_version-linux-arm64 ;;
    *) release=etcd-v$etcd_version-linux-amd64 ;;
  esac
  # 3.4 exits on arm64 without this. `muster install` hands it to the unit.
  case $release in etcd-v3.4.*-arm64) export ETCD_UNSUPPORTED_ARCH=arm64 ;; esac
}

# Whether one of etcd's programs runs, and says that it is of the wanted release.
is_of_release() {
  case $1 in */etcd) question=--version ;; *) question=version ;; esac
  case "$(ETCDCTL_API=3 "$1" "$question" 2> /dev/null)
" in *"ersion: $etcd_version
"*) return 0 ;; esac
  return 1
}

has_etcd() {
  for each in $etcd_programs; do is_of_release "$bin/$each" || return 1; done
}

fetch_of_release() {
  curl -fsSLg --proto-redir "$redirects" --retry 3 --connect-timeout 15 --speed-limit 1000 --speed-time 60 \
    -o "$etcd_draft/$1" "$source/$1" ||
    fail "the download of ${source##*@}/$1 failed, or was cut short. Check the version, or give another --etcd-mirror. Nothing was changed"
}

# The archive's line in SHA256SUMS, which a mirror may have written with paths, CRLF or a BOM.
find_sum() {
  while read -r sum file || [ -n "$sum" ]; do
    case /${file%"$(printf '\r')"} in *[/*]"$release.tar.gz")
      sum=${sum#"$(printf '\357\273\277')"}
      return 0
      ;;
    esac
  done < "$etcd_draft/SHA256SUMS"
  return 1
}

download_etcd() {
  source=${mirror%/}/v$etcd_version
  for each in $etcd_programs; do
    [ ! -d "$bin/$each" ] || fail "$bin/$each is a folder. Nothing was changed"
  done
  etcd_draft=$(mktemp -d "$bin/.etcd.XXXXXX") ||
    fail "cannot write to $bin. Run this as root, or give --prefix DIR"
  fetch_of_release SHA256SUMS
  find_sum ||
    fail "${source##*@}/SHA256SUMS has no checksum for $release.tar.gz. Give another version, or another --etcd-mirror. Nothing was changed"
  fetch_of_release "$release.tar.gz"
  (cd "$etcd_draft" && printf '%s  %s\n' "$sum" "$release.tar.gz" | sha256sum -c > /dev/null 2>&1) ||
    fail "$release.tar.gz does not match its checksum. Nothing was changed"
  for each in $etcd_programs; do
    # Through a pipe, so that no owner, mode or path comes from the archive.
    { tar -xzOf - "$release/$each" < "$etcd_draft/$release.tar.gz" > "$etcd_draft/$each" && chmod 755 "$etcd_draft/$each"; } ||
      fail "$release.tar.gz has no $each, or $bin is full. Nothing was changed"
  done
  is_of_release "$etcd_draft/etcd" ||
    fail "the etcd in $release.tar.gz does not run on this host, or is not $etcd_version. Nothing was changed"
}

# On disk before it has the name, so that a power cut leaves the old file or the new.
put_in_place() {
  sync "$1" 2> /dev/null
  mv -f "$1" "$2" || fail "cannot replace $2"
  made=''
}

put_etcd_in_place() {
  news="Installed etcd $etcd_version in $bin."
  [ ! -e "$bin/etcd" ] || news="$news An etcd that runs keeps its version until it is restarted."
  [ -z "${ETCD_UNSUPPORTED_ARCH-}" ] || news="$news It runs here only with ETCD_UNSUPPORTED_ARCH=$ETCD_UNSUPPORTED_ARCH."
  for each in $etcd_programs; do put_in_place "$etcd_draft/$each" "$bin/$each"; done
  printf '%s\n' "$news"
}

# Keeps the secret and the token's URL from every program but muster. An empty one is for muster to refuse.
take_variables() {
  unset secret url
  [ -z "${MUSTER_SECRET+set}" ] || secret=$MUSTER_SECRET
  [ -z "${MUSTER_URL+set}" ] || url=$MUSTER_URL
  unset MUSTER_SECRET MUSTER_URL
}

# They go by variables, as any user can read a command line.
become_install() {
  program=$1 && shift
  [ -z "${secret+set}" ] || export MUSTER_SECRET="$secret"
  [ -z "${url+set}" ] || export MUSTER_URL="$url"
  exec "$program" install "$@"
}

# Wrong usage, such as a missing etcd or a wrong secret, stops here. Any other fault is left in $complaint, as its advice needs the installed command.
try_out() {
  complaint=$(become_install "$muster" "$@" 2>&1 > /dev/null) && return 0
  [ $? = 2 ] || return 1
  fail "${complaint#muster: }
Nothing was changed" 2
}

main() {
  prefix=/usr/local etcd_version='' mirror='' draft='' etcd_draft='' made='' is_for_etcd='' rival=''
  take_variables
  # Takes this script's flags out, and leaves the others in their order.
  count=$#
  while [ "$count" -gt 0 ]; do
    word=$1 && shift && count=$((count - 1))
    case $is_for_etcd$word in
      --prefix=* | --etcd-version=* | --etcd-mirror=*) take_flag "${word%%=*}" "${word#*=}" ;;
      --prefix | --etcd-version | --etcd-mirror)
        [ "$count" -gt 0 ] || usage "$word needs a value"
        take_flag "$word" "$1" && shift && count=$((count - 1))
        ;;
      --) is_for_etcd=yes && set -- "$@" "$word" ;;
      --etcd | --etcd=* | --dry-run) rival=${word%%=*} && set -- "$@" "$word" ;;
      *) set -- "$@" "$word" ;;
    esac
  done
  case ${1-} in http://* | https://*) url=$1 && shift ;; esac
  is_node=${url+yes}
  # The URL may also follow a flag, as in `--insecure URL`.
  for word; do case $word in http://* | https://*) is_node=yes ;; esac; done
  [ -n "$is_node" ] || [ $# = 0 ] || usage
  [ -z "$mirror" ] || [ -n "$etcd_version" ] || usage "--etcd-mirror needs --etcd-version"
  [ -z "$rival" ] || [ -z "$etcd_version" ] || usage "$rival cannot go with --etcd-version, which installs the etcd that the node runs"
  case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
  bin=${prefix%/}/bin
  require_tools curl gzip sha256sum
  describe_service
  choose_executable
  needs_etcd=''
  if [ -n "$etcd_version" ]; then
    choose_etcd
    has_etcd || { needs_etcd=yes && require_tools tar; }
  fi
  PATH=$PATH:$bin
  trap clean_up EXIT
  trap 'exit 1' HUP INT TERM

  muster=$bin/muster
  if ! { is_wanted "$muster" && [ -x "$muster" ]; }; then
    download
    muster=$draft
    "$muster" --version > /dev/null ||
      fail "muster does not run on this host: it needs glibc 2.28 or later, libstdc++, and $bin not mounted noexec. Nothing was changed"
  fi
  if [ -n "$needs_etcd" ]; then
    try_out --etcd "$bin/etcd" --check-etcd "$etcd_version"
    download_etcd
  fi
  is_refused=''
  if [ -n "$is_node" ] && [ -n "$draft$etcd_draft" ]; then
    try_out --dry-run ${etcd_version:+--etcd "${etcd_draft:-$bin}/etcd"} "$@" || is_refused=yes
  fi

  if [ -n "$draft" ]; then
    put_in_place "$draft" "$bin/muster"
    printf 'Installed %s.\n' "$bin/muster"
  else
    printf '%s is up to date.\n' "$bin/muster"
  fi
  if [ -n "$needs_etcd" ]; then
    [ -z "$is_refused" ] || fail "${complaint#muster: }
etcd was not installed"
    put_etcd_in_place
  elif [ -n "$etcd_version" ]; then
    printf 'etcd %s in %s is up to date.\n' "$etcd_version" "$bin"
  fi
  clean_up
  [ -z "$is_node" ] || become_install "$bin/muster" ${etcd_version:+--etcd "$bin/etcd"} "$@"
}

{ main "$@" < /dev/null; }
