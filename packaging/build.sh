#!/usr/bin/env bash
# Builds static release archives, and a .deb for each Linux target, into dist/.
#
#   packaging/build.sh                 all targets
#   packaging/build.sh linux/amd64     just these
#
# VERSION defaults to the newest one in CHANGELOG.md, with +dev if there are changes since.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

VERSION=${VERSION:-$(awk '/^## Unreleased/ { since = "+dev" } /^## [0-9]/ { print $2 since; exit }' CHANGELOG.md)}
export VERSION=${VERSION#v} CGO_ENABLED=0
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist "$stage/completions"
root=$PWD

build() { go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$1" .; }

build "$stage/native"
for shell in bash zsh fish powershell; do
	"$stage/native" completion "$shell" >"$stage/completions/sluice.${shell/powershell/ps1}"
done

for target in "$@"; do
	os=${target%/*} arch=${target#*/}
	name=sluice_${VERSION}_${os}_$arch
	dir=$stage/$name
	echo "building $name"
	mkdir "$dir"
	GOOS=$os GOARCH=$arch build "$dir/"
	cp -R README.md LICENSE CHANGELOG.md docs packaging/prometheus-alerts.yml "$stage/completions" "$dir"

	if [ "$os" = linux ]; then
		cp packaging/sluice.service packaging/sluice.socket "$dir"
		ARCH=$arch STAGE=$dir go run "$nfpm" package --config packaging/nfpm.yaml --packager deb --target dist/
	fi
	if [ "$os" = windows ]; then
		rm -f "dist/$name.zip"
		(cd "$stage" && zip -qr "$root/dist/$name.zip" "$name")
	else
		tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
	fi
done

(cd dist && shasum -a 256 sluice_"$VERSION"_* | tee SHA256SUMS)
