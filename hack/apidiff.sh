#!/usr/bin/env bash
# Lists the changes to the exported API since a commit. It fails if one breaks a name
# that a page or an example of that commit showed, unless CHANGELOG.md has gained that
# name in backquotes: a member as Type.Member, and a package by its path.
set -euo pipefail
cd "$(dirname "$0")/.."

base=${1:?give the commit to compare with, as in: make apidiff BASE=v0.1.0}
module=$(go list -m)

if ! git cat-file -e "$base^{commit}" 2>/dev/null && [ "$(git rev-parse --is-shallow-repository)" = true ]; then
  git fetch --quiet --unshallow
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/base"
git archive "$base" | tar -x -C "$work/base"
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

(cd "$work/base" && "$work/apidiff" -m -w "$work/base.api" "$module")
"$work/apidiff" -m "$work/base.api" "$module" 2> >(grep -v '^Ignoring internal package' >&2) | tee "$work/report"

# spans prints what Markdown has between backquotes.
spans() { grep -o '`[^`]*`' || true; }

find "$work/base" -name '*.md' -not -path '*/testdata/*' -exec cat {} + >"$work/pages"
spans <"$work/pages" >"$work/spans"
{
  sed -n '/^ *```/,/^ *```/p' "$work/pages"
  find "$work/base" \( -path "$work/base/examples/*.go" -o -name 'example*_test.go' \) -exec cat {} +
  cat "$work/spans"
} >"$work/code"
diff -N "$work/base/CHANGELOG.md" CHANGELOG.md 2>/dev/null | grep '^>' | spans >"$work/named" || true

broken=0
while read -r change; do
  # It is "package PATH: how" or "./PATH.Name: how", where Name may be T.Member or (*T[P]).Member.
  subject=$(sed -E 's/(: |, method set of ).*//; s/\[[^]]*\]//g; s/[(*)]//g' <<<"$change")
  name=${subject#./*.}
  case $subject in
    package\ *) name=${subject#package "$module"/} use="(duckwatch/|\`)$name" ;;
    ./*.*.*) use="\.${name##*.}|\b${name##*.}:" ;;
    *) package=${subject%.*} use="\b${package##*/}\.$name" ;;
  esac
  # Prose names things without their package or type, too.
  if ! grep -Eq "($use)\b" "$work/code" && ! grep -Eq "[^.[:alnum:]]${name##*.}\b" "$work/spans"; then
    echo "Never shown: $subject"
  elif grep -Fqw "$name" "$work/named"; then
    echo "In CHANGELOG.md: $subject"
  else
    echo "BROKEN: $subject was shown, and CHANGELOG.md does not name \`$name\`"
    broken=1
  fi
done < <(sed -n '/^Incompatible changes/,/^Compatible changes/s/^- //p' "$work/report" | sort -u)
[ $broken = 0 ] || exit 1
echo "Of what $base showed, nothing has changed unannounced."
