#!/usr/bin/env bash
# Writes one of each stored file with a released build: write.sh BINARY FOLDER
set -euo pipefail
lungaug=$(realpath "$1")
mkdir "$2"
cd "$2"
tiny=(--set width=4 --set depth=1)

"$lungaug" phantom --patients 5 --slices 4 --size 48 -o set
scan=set/images/phantom05.nii.gz

"$lungaug" train set/index.csv "${tiny[@]}" --steps 150 -o runs/auto
"$lungaug" train set/index.csv "${tiny[@]}" --steps 150 --recipe kayal --set learning_rate=0.1 --disease 2,3,4,5,6 -o runs/kayal
"$lungaug" train set/index.csv "${tiny[@]}" --steps 150 --recipe bae --classes 0,1 --outside 0 \
  --set roi_size=6 --rois-per-class 10 -o runs/bae
for recipe in auto kayal bae; do
  "$lungaug" predict "runs/$recipe" "$scan" -o "predictions/$recipe.nii.gz"
done

# The same training twice: to its end, and killed once it has saved a checkpoint.
training=(train set/index.csv "${tiny[@]}" --steps 60 --set checkpoint_seconds=0)
"$lungaug" "${training[@]}" -o runs/uninterrupted
"$lungaug" "${training[@]}" -o runs/interrupted &
until [ -e runs/interrupted/checkpoint.safetensors ]; do :; done
sleep 0.05
kill -9 $!
wait || true
rm -rf runs/interrupted/.lungaug-partial-*

"$lungaug" compare set/index.csv "${tiny[@]}" --steps 20 -a identity -a flip --seeds 2 -o study

"$lungaug" augment "$scan" --mask set/labels/phantom05.nii.gz --seed 7 --copies 2 -o copies \
  -a "dwt + flip + affine + elastic + one_of(gamma, gaussian_noise) + kernel"
"$lungaug" quantify "$scan" --labels set/labels/phantom05.nii.gz --disease 2,3,4,5,6 -o quantification

# Pages are written anew from the other files, and nothing reads them.
find . -name report.html -delete
