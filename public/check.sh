#!/bin/sh
# Asks a Muster service whether this node's etcd data dir must be wiped. It only reads the dir, and
# sends nothing but the dir's kind and ids, when it was made, and whether etcd holds it.
#
#   curl -fsS HOST/check.sh | sh -s -- URL DATA_DIR [WAL_DIR]
#
# Exits with 0 if all is well, 1 if action is needed or the check failed, and 2 on wrong usage.

# Takes the next of $bytes into $byte.
next_byte() {
  [ -n "$bytes" ] || return 1
  byte=${bytes%% *}
  bytes=${bytes#* }
  taken="$taken$byte "
  position=$((position + 1))
}

expect_byte() {
  next_byte && [ "$byte" -eq "$1" ]
}

# Reads a varint as two 32-bit halves, since shell arithmetic is signed.
read_varint() {
  high=0 low=0 bits=0
  while [ "$bits" -lt 70 ] && next_byte; do
    part=$((byte & 127))
    if [ "$bits" -lt 32 ]; then
      high=$((high | part << bits >> 32)) low=$((low | (part << bits & 0xffffffff)))
    else
      high=$((high | part << (bits - 32)))
    fi
    [ "$byte" -ge 128 ] || return 0
    bits=$((bits + 7))
  done
  return 1
}

read_id() {
  expect_byte "$1" && read_varint || return 1
  if [ "$high" -eq 0 ]; then id=$(printf '%x' "$low"); else id=$(printf '%x%08x' "$high" "$low"); fi
}

# Reads the head of a WAL frame, up to its record's checksum, which ends up in $low.
open_frame() {
  next_byte && length=$byte || return 1
  for _ in 1 2 3 4 5 6 7; do next_byte || return 1; done
  frame_end=$((position + length + (byte & 7)))
  expect_byte 8 && expect_byte "$1" && expect_byte 16 && read_varint
}

# Every WAL segment starts with a checksum seed and then the two ids.
read_ids() {
  bytes='' taken='' position=0
  for byte in $(od -An -v -tu1 -N 96 <"$1"); do bytes="$bytes$byte "; done
  open_frame 4 && crc=$((low ^ 0xffffffff)) || return 1
  while [ "$position" -lt "$frame_end" ]; do next_byte || return 1; done
  open_frame 1 && expected=$low && expect_byte 26 && next_byte && taken='' || return 1
  read_id 8 && member_id=$id && read_id 16 && cluster_id=$id || return 1
  for byte in $taken; do
    crc=$((crc ^ byte))
    for _ in 1 2 3 4 5 6 7 8; do crc=$((crc >> 1 ^ (crc & 1) * 0x82f63b78)); done
  done
  [ $((crc ^ 0xffffffff)) -eq "$expected" ]
}

# A db that never joined a cluster lies alone, has grown by 16 MiB at most, and lists no peers.
never_booted() {
  for file in "$data_dir"/member/snap/* "$data_dir"/member/wal/*; do
    [ -e "$file" ] || continue
    [ "$file" = "$data_dir/member/snap/db" ] && [ "$(wc -c <"$file")" -le 20000000 ] || return 1
    [ "$(LC_ALL=C tr -cd '[:alpha:]' <"$file" | grep -c peerURLs)" = 0 ] || return 1
  done
}

is_unreadable() {
  for path in "${data_dir%/*}/" "$data_dir" "$data_dir/member" "$data_dir/member/snap" "$wal_dir"; do
    [ ! -e "$path" ] || { [ -d "$path" ] && [ -x "$path" ] && { [ -r "$path" ] || [ "$path" = "${data_dir%/*}/" ]; }; } || return 0
  done
  return 1
}

lacks_db() {
  for file in "$data_dir"/member/snap/*.snap; do
    # etcd 2 has no db, and says so in its snapshots.
    [ ! -e "$file" ] || [ -e "$data_dir/member/snap/db" ] || grep -q '"Value":"2\.[0-9]\.0"' "$file" || return 0
  done
  [ ! -d "$data_dir/member" ] && [ ! -d "$data_dir/snap" ]
}

find_kind() {
  segment=''
  for file in "$wal_dir"/*.wal; do [ ! -e "$file" ] || segment=$file; done
  if is_unreadable; then kind=unreadable
  elif [ -n "$segment" ]; then
    if ! { [ -f "$segment" ] && read_ids "$segment"; }; then kind=unreadable member_id='' cluster_id=''
    elif lacks_db; then kind=db-missing
    elif [ -e "$data_dir/proxy" ]; then kind=proxy-and-wal
    else kind=member
    fi
  elif ! never_booted; then kind=wal-missing
  elif [ -e "$data_dir/proxy" ]; then kind=proxy
  elif [ -e "$data_dir/member" ]; then kind=never-booted
  else kind=empty
  fi
}

# Prints the form's optional fields. Each is left out where this system cannot tell it.
describe_use() {
  [ -n "$member_id" ] || return 0
  # shellcheck disable=SC2012
  inode=$(ls -i "$segment" | awk '{ print $1 }')
  ! grep -qs ":$inode " /proc/locks || printf '&running=true'
  # Without fractions the second's end is taken, so that the dir never seems older than it is.
  LC_ALL=C stat -c '%.3W %.3Y' "$wal_dir"/*.wal 2>/dev/null | tr ' ' '\n' | grep -E '^[1-9][0-9]{9}' | sort -n |
    awk 'NR == 1 { printf "&madeAt=%s%s", $1, index($1, ".") ? "" : ".999" }'
  grep -qsF "\"token\":\"$2\"" "$1" && grep -qF "\"clusterId\":\"$cluster_id\"" "$1" &&
    sed -n 's/.*"lifeId":"\([0-9a-f-]*\)".*/\&lifeId=\1/p' "$1"
}

# Prints an assignment that is safe to paste. A path that is not plain is left to the operator.
print_assignment() {
  case $2 in
    *[!A-Za-z0-9_./@:+\ -]*) printf '  (set %s yourself: the path has special characters)\n' "$1" ;;
    *) printf "  %s='%s'\n" "$1" "$2" ;;
  esac
}

absolute() {
  case $1 in /* | '') printf '%s' "${1%/}" ;; *) printf '%s/%s' "$PWD" "${1%/}" ;; esac
}

main() {
  case $#:${1-} in
    [23]:http://*/?* | [23]:https://*/?*) data_dir=$(absolute "$2") ;;
    *) data_dir='' ;;
  esac
  if [ -z "$data_dir" ]; then
    echo 'usage: curl -fsS HOST/check.sh | sh -s -- URL DATA_DIR [WAL_DIR]' >&2
    return 2
  fi
  given_wal_dir=$(absolute "${3-}") member_id='' cluster_id=''
  wal_dir=${given_wal_dir:-$data_dir/member/wal}
  # etcd 2.0.0 kept its WAL at the top.
  [ -n "$given_wal_dir" ] || [ -d "$data_dir/member" ] || [ ! -d "$data_dir/snap" ] || wal_dir=$data_dir/wal
  find_kind
  for nested in "$data_dir"/*/member; do
    case $kind:$nested in *:"$data_dir"/muster-wiped-*) ;; empty:*)
      [ ! -d "$nested" ] || { echo 'This is not the data dir: a folder inside it is. Give that one.' >&2 && return 1; } ;;
    esac
  done
  [ -e "$data_dir" ] || echo "warning: the data dir does not exist. Check that it is etcd's --data-dir." >&2

  form="kind=$kind${member_id:+&memberId=$member_id&clusterId=$cluster_id}"
  # The token's name as an agent records it.
  name=$(printf '%s' "${1%/}" | sed -e 's#.*/v2/keys/_etcd/registry/##' -e 's#.*/v2/keys/#%2F#' -e 's#^http.*/##' -e 's#/#%2F#g')
  form=$form$(describe_use "$data_dir/member/muster.json" "$name")
  answer=$(curl -sS --globoff --max-time 20 --data "$form" -- "${1%/}/check" </dev/null) || return 1
  case $answer in
    *'muster-exit '[01]) printf '%s' "${answer%muster-exit ?}" ;;
    *)
      echo "The URL gave no verdict. It must be a token of a Muster service, which said:" >&2
      printf '%.300s\n' "$answer" | LC_ALL=C tr -cd '[:print:]\n' >&2
      return 1
      ;;
  esac
  case $answer in *DATA_DIR*)
    printf '\nThe commands need:\n'
    print_assignment DATA_DIR "$data_dir"
    print_assignment WAL_DIR "$given_wal_dir"
    ;;
  esac
  return "${answer##* }"
}

# Nothing runs until the whole script has arrived.
main "$@"
