# shellcheck shell=bash disable=SC2034
# Where the cross tests keep their downloads and what they build.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=$ROOT/.cache/cross
CROSS=$(realpath -m "${CROSS:-$ROOT/build/cross}")

declare -gA TRIPLE=([i386]=i686-linux-gnu [armhf]=arm-linux-gnueabihf [arm64]=aarch64-linux-gnu
    [amd64]=x86_64-linux-gnu)
declare -gA KERNEL=([armhf]=linux-image-armmp [arm64]=linux-image-cloud-arm64
    [amd64]=linux-image-cloud-amd64)
