#!/bin/sh
# Makes the clips that OpenCV cannot write. In each, the source's frame n, from 0, has a red bar from x = 8 + 4n.
set -e
cd "$(dirname "$0")"
bars="color=black:s=192x64:r=10:d=3,format=rgb24,geq=r='255*between(X,8+4*N,47+4*N)*between(Y,16,31)':g=0:b=0"
run() { ffmpeg -v error -y "$@"; }

# Uneven times, and sound that outlasts the picture, so that the stated frame count is wrong.
run -f lavfi -i "$bars,select='lt(n,3)+between(n,21,22)+eq(n,25)'" -f lavfi -i anullsrc=r=8000:cl=mono:d=6 \
    -vsync vfr -c:v libx264 -pix_fmt yuv420p -c:a flac slides.mkv
# Frames that are stored out of order, which in an AVI have late time stamps or none.
run -f lavfi -i "$bars" -c:v libx264 -x264-params b-adapt=0 -pix_fmt yuv420p reordered.avi
# A whole file that holds more frames than it shows.
run -f lavfi -i "$bars" -c:v libx264 -pix_fmt yuv420p -movflags faststart whole.mp4
run -ss 1 -i whole.mp4 -c copy trimmed.mp4
