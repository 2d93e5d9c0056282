#!/usr/bin/env bash
# rootfs.sh BINARY FOLDER: fills the folder with all that the image holds, from the Debian system that built the binary.
set -euo pipefail
binary=$1 root=$2

libraries=$(ldd "$binary")
if grep 'not found' <<<"$libraries" >&2; then
  exit 1
fi

install -D -m 755 "$binary" "$root/usr/local/bin/chandler"
mkdir -p "$root/var/lib/dpkg/status.d" "$root/usr/lib/ssl"
for file in $(grep -o '/[^ ]*' <<<"$libraries") /etc/ssl/certs/ca-certificates.crt; do
  install -D -m 755 "$file" "$root$file"
  # Each package's record, for image scanners, and its licence.
  package=ca-certificates
  if [[ $file != *.crt ]]; then
    package=$(dpkg-query --search "*/$(basename "$(dirname "$file")")/$(basename "$file")" | sed -n '1s/: .*//p')
  fi
  dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/${package%:*}"
  install -D -m 644 "/usr/share/doc/${package%:*}/copyright" "$root/usr/share/doc/${package%:*}/copyright"
done
install -m 644 /etc/os-release "$root/etc/os-release"
# Where OpenSSL, which the Kafka client uses, looks for CAs.
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
echo 'chandler:x:65532:65532::/:/nonexistent' >"$root/etc/passwd"
echo 'chandler:x:65532:' >"$root/etc/group"
