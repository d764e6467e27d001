"""The shell scripts that work on a checkout. They run in the sandbox, with the checkout's name in `$DIR`.

Each can be killed at any line and run again. Files in `.git` that start with `crewline-` record how far they got.
"""

import shlex

INCOMING_PACK, INCOMING_REFS, OUTGOING_PACK = ".incoming.pack", ".incoming.refs", ".outgoing.pack"
UNPACKED = ".prepared-"
"""With the checkout's name added, it is where the host puts a copy of a prepared folder."""
CACHES = ("__pycache__/", ".*_cache/", ".hypothesis/", ".tox/", ".nox/", ".coverage", "*.egg-info/", "node_modules/")
"""Running tests leaves these behind, and they are never anyone's work."""

PREAMBLE = """
    set -eo pipefail
    export LC_ALL=C
    git() { command git -c core.hooksPath=/dev/null -c commit.gpgSign=false -c gc.auto=0 -c core.quotePath=false "$@"; }
    enter() { cd "$DIR"; rm -f .git/*.lock; find .git/refs -name '*.lock' -delete; }
"""
TAKE_IN = f"""
    git index-pack --stdin < ../{INCOMING_PACK} > /dev/null
    git for-each-ref --format='%(refname) %(objectname)' | sort > /tmp/have
    sort ../{INCOMING_REFS} > /tmp/want
    join -v 1 /tmp/have /tmp/want | sed -n 's|^refs/remotes/origin/|delete &|p' | git update-ref --stdin
    comm -13 /tmp/have /tmp/want | sed 's/^/update /' | git update-ref --stdin
    mv ../{INCOMING_REFS} .git/crewline-refs
    rm ../{INCOMING_PACK}
"""
CLONE = f"""
    git init --quiet --template= "$DIR"
    enter
    {TAKE_IN}
    git pack-refs --all
    git checkout --quiet --detach "$START"
    mkdir -p .git/info
    printf '%s\\n' {shlex.join(CACHES)} > .git/info/exclude
"""
BEGIN_SETUP = 'echo running > "$DIR/.git/crewline-setup"'
# What the set-up step made or changed is not the teammate's work, so it must not be committed.
FINISH_SETUP = r"""
    enter
    git reset --quiet --hard
    git ls-files --others --exclude-standard --directory | sed 's|[][*?\\]|\\&|g; s|^|/|' > /tmp/made
    cat /tmp/made >> .git/info/exclude
    git rev-parse HEAD > .git/crewline-setup-commit
    echo "$KEY" > .git/crewline-setup
"""
# A copied file has a new inode, so git reads it again to see that it is unchanged.
AFTER_COPYING = "enter; git update-index -q --refresh"
# The set-up step may also have written to the home folder. The checkout is moved last, so it is whole or absent.
INSTALL = f"""
    shopt -s dotglob nullglob
    for made in {UNPACKED}"$DIR"/*; do
        name=${{made#*/}}
        if [ "$name" = "$DIR" ]; then continue; fi
        if [ -e "$name" ]; then cp --archive --link --no-clobber "$made" . || true; else mv -T "$made" "$name"; fi
    done
    if [ -e "$DIR" ] || [ -L "$DIR" ]; then mv "$DIR" "$(mktemp -d earlier-repo.XXXX)"; fi
    mv {UNPACKED}"$DIR/$DIR" .
    chmod -R u+w {UNPACKED}"$DIR"
    rm -rf {UNPACKED}"$DIR"
"""
# With nothing unpushed, the branch follows the remote's wherever that went, so that a commit which a person has taken
# off it does not come back. Otherwise it catches up only if that needs no merge.
UPDATE = f"""
    enter
    before=$(git rev-parse --quiet --verify "$UPSTREAM" || true)
    {TAKE_IN}
    git config user.name crewline
    git config user.email "$EMAIL"
    git config author.name "$AUTHOR"
    if [ "$(cat .git/crewline-branch 2>/dev/null)" != "$BRANCH" ]; then
        git show-ref --quiet --verify "refs/heads/$BRANCH" || git branch --quiet --no-track "$BRANCH" "$START"
        git switch --quiet $FORCE "$BRANCH"
        echo "$BRANCH" > .git/crewline-branch
    fi
    if git show-ref --quiet --verify "$UPSTREAM" && [ "$(git branch --show-current)" = "$BRANCH" ]; then
        case "$(git rev-parse HEAD)" in
            "$(git rev-parse "$UPSTREAM")") ;;
            "$before" | "$PUSHED") git reset --keep --quiet "$UPSTREAM" ;;
            *) git merge --ff-only --quiet "$UPSTREAM" ;;
        esac > /dev/null 2>&1 || true
    fi
    echo "at $(git rev-parse HEAD) $(git status --porcelain | wc -l) $(git rev-list --count "HEAD..origin/$BASE")" \\
        "$(git rev-list --count "HEAD..$UPSTREAM" 2>/dev/null || echo 0)"
"""
# A file counts as resolved once it has been edited and has no markers. A binary or deleted one never had any.
STAGE_RESOLVED = r"""
    if [ -e .git/MERGE_HEAD ]; then
        git diff --name-only --diff-filter=U -z > /tmp/unmerged
        while IFS= read -r -d '' path; do
            if [ -f "$path" ] && [ ! -L "$path" ] && ours=$(git rev-parse --quiet --verify ":2:$path") \
                && [ "$ours" != "$(git hash-object -- "$path")" ] && ! grep -qE '^(<{7,}|>{7,})( |$)' "./$path"
            then git --literal-pathspecs add -- "$path"; fi
        done < /tmp/unmerged
    fi
    if [ -n "$(git ls-files --unmerged)" ]; then
        echo 'Resolve the conflicts in these files, and run `git add` on them:'
        git diff --name-only --diff-filter=U; exit 1
    fi
"""
PACK = f"""
    enter
    rm -f ../{OUTGOING_PACK}
    {STAGE_RESOLVED}
    if [ "$(git branch --show-current)" != "$BRANCH" ]; then
        if git show-ref --quiet "refs/heads/$BRANCH" && ! git merge-base --is-ancestor "refs/heads/$BRANCH" HEAD; then
            echo "Switch back to the branch $BRANCH, and bring the work there."; exit 1
        fi
        git checkout --quiet -B "$BRANCH"
    fi
    git add --all
    if [ -e .git/MERGE_HEAD ]; then git commit --quiet --no-edit --cleanup=strip; fi
    git diff --cached --quiet || git commit --quiet --message "$MESSAGE"
    base=$(git rev-parse "refs/remotes/origin/$BASE")
    printf '%s\\n' HEAD "^$base" | git pack-objects --quiet --revs --stdout > ../{OUTGOING_PACK}
    echo "packed $(git rev-parse HEAD) $base"
"""
# The work is committed by now, so checking out an earlier commit loses nothing.
VISIT_START = """
    enter
    echo "$START" > .git/crewline-visiting
    git checkout --quiet --detach "$START"
"""
# Work that consists only of files which the check writes by itself, such as a report, is undone.
# Cleaning comes after the switch, so that it goes by the work's own .gitignore.
LEAVE_START = """
    enter
    start=$(cat .git/crewline-visiting)
    git ls-files --others --exclude-standard | sort > /tmp/made
    git checkout --quiet --force "$BRANCH" --
    git clean --quiet --force -d
    git diff --name-only "${start:-HEAD}" -- | sort | comm -23 - /tmp/made > /tmp/own
    [ -s /tmp/own ] || git reset --quiet --hard "${start:-HEAD}"
    rm .git/crewline-visiting
"""
DISCARD = "enter; git reset --quiet --hard; git clean --quiet --force -d"
