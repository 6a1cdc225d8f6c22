"""Workspaces: copying a repository into a sandbox, and getting its changes back as a diff."""

import json

import pytest

REPOSITORY = r"""
git config --global user.name Tester; git config --global user.email tester@example.test
git init -q -b trunk repo; cd repo; mkdir src
printf 'one\ntwo\n' > src/text; printf 'dos\r\nline\r\n' > crlf; head -c 5000 /dev/urandom > binary
for name in doomed gone moved tool swapped .env.example; do echo $name > $name; done
printf 'build/\n*.log\n' > .gitignore; echo forced > tracked.log; git add -f .; git commit -qm first
"""
FINGERPRINT = r"""LC_ALL=C; find . -name .git -prune -o -name build -prune -o ! -type d -printf "%p %y %l " \
  \( -type f -perm -u+x -printf x -o -true \) \
  \( -type f -exec sh -c "cksum < \"\$1\"" sh {} \; -o -printf "\n" \) | sort"""


def in_guest(sh, script):
    sh.write("script", script.encode())
    return sh("airlock exec -i agent bash -e < script")


def test_a_workspace_has_the_uncommitted_work_and_neither_ignored_files_nor_credentials(sh):
    sh(
        REPOSITORY
        + """
       git remote add origin https://me:forbidden@git.test/repo; git config http.extraHeader 'X: forbidden'
       git checkout -qb other; echo forbidden > side; git add side
       git commit -qm forbidden; git checkout -q trunk
       echo forbidden > tool; git stash -q; echo forbidden > .git/hooks/pre-commit
       mkdir build .ssh
       echo forbidden | tee build/out run.log .env src/.env.local server.key .ssh/config .npmrc
       echo wanted > wanted.log; echo wanted > ca.pem; echo edited >> src/text; rm gone
       echo new > new; echo staged > staged; git add staged
       mkdir was ../private; echo x > was/file; git add was; rm -r was
       ln -s ../private was; echo forbidden > ../private/file
       git init -q nested; echo inner > nested/file; echo forbidden > nested/.git/description"""
    )
    before = sh("cd repo; find .git -type f -exec cksum {} +")
    result = sh.attempt(
        "airlock run --name agent --workspace repo --include wanted.log --include '*.pem' -- pwd"
    )
    assert (result.returncode, result.stdout) == (0, "/home/user/workspace\n"), result.stderr
    assert ".env, .npmrc, .ssh/config, server.key, src/.env.local\n" in result.stderr
    assert "airlock diff agent | git apply" in result.stderr
    assert sh("cd repo; find .git -type f -exec cksum {} +") == before

    status = in_guest(
        sh, "git status --short --ignored; git log --format='%s %D'; git config user.name; cat nested/file"
    )
    changed = [
        " D gone",
        " M src/text",
        "?? ca.pem",
        "?? nested/",
        "?? new",
        "?? staged",
        "?? was",
        "!! wanted.log",
    ]
    assert status.splitlines() == [*changed, "first HEAD -> trunk", "Tester", "inner"]
    assert (
        in_guest(
            sh,
            "grep -rl forbidden ~ || true;"
            " git cat-file --batch-all-objects --batch | grep -c forbidden || true",
        )
        == "0\n"
    )
    assert sh("airlock exec -u root -w src agent pwd; airlock diff agent") == "/home/user/workspace/src\n"


def test_uncommitted_files_are_scanned_for_credentials(sh):
    token = "ghp_" + "forbidden1" * 4
    key = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "forbidden1" * 7 + "\n"
    credentials = {
        **dict.fromkeys(
            [".env-prod", "id_ed25519_work", ".vault-token", "terraform.tfstate.backup"], b"forbidden"
        ),
        "deploy": key.encode(),
        "staged.py": f"TOKEN = '{token}'".encode(),
        "notes.txt": f"token: {token}\r\n".encode("utf-16"),
        "long.log.txt": b"." * (2**20 - 10) + token.encode(),
        ".env.sample": b"DATABASE=postgres://app:forbidden@db.corp.test/app",
        "src/" + "n" * 250: token.encode(),
        "src/" + "m" * 250: token.encode(),
    }
    fixture = "ghp_" + "committed1" * 4
    sh(REPOSITORY + f"echo {fixture} | tee fixture secrets.json; git add .; git commit -qm fixtures")
    for name, content in credentials.items():
        sh.write("repo/" + name, content)
    sh(f"""cd repo; git add staged.py; echo edited >> fixture; echo public > id_ed25519_work.pub
           git update-index --skip-worktree src/text; echo {token} >> src/text; echo {fixture} > wanted""")
    listed = sh.attempt("airlock create --name agent --workspace repo --include wanted").stderr
    assert f": {', '.join(sorted(credentials))}\n" in listed
    assert listed.endswith(": src/text\n")
    script = "git status --short; grep -rl forbidden ~ || true; cat src/text"
    assert in_guest(sh, script) == " M fixture\n?? id_ed25519_work.pub\n?? wanted\none\ntwo\n"

    in_guest(sh, "echo its own | tee .env-prod new; echo three >> src/text")
    result = sh.fails("airlock diff agent > patch", 3, "left out '.env-prod'")
    assert "left out 'src/text'" in result.stderr
    assert sh("cd repo; git apply ../patch; cat new .env-prod") == "its own\nforbidden"


def test_history_that_contains_a_credential_is_not_uploaded(sh):
    sh(
        REPOSITORY
        + "echo forbidden > .env; git add .env; git commit -qm oops; git rm -q .env; git commit -qm undo"
    )
    assert (
        "left out the history: it holds .env"
        in sh.attempt("airlock create --name agent --workspace repo").stderr
    )
    script = "git status --short; git log --format=%s"
    script += "; git cat-file --batch-all-objects --batch | grep -c forbidden || true"
    assert in_guest(sh, script) == "The workspace as it was copied\n0\n"


@pytest.mark.lifecycle
def test_applying_the_diff_reproduces_the_workspace(sh):
    sh(REPOSITORY + "echo uncommitted >> src/text; echo untracked > loose")
    sh("airlock create --name agent --workspace repo")
    in_guest(
        sh,
        r"""
        sed -i s/one/uno/ src/text; rm doomed; git commit -qam 'the agent commits'; git mv moved src/moved
        printf 'no newline' >> loose; printf 'more\r\n' >> crlf; head -c 100 /dev/urandom >> binary
        chmod +x tool; echo more >> tracked.log
        rm swapped; mkdir swapped; echo in > swapped/file; ln -s src/text link; : > empty
        mkdir build; echo ignored > build/out
        printf -- '-- a/x\n++ b/x\ndiff --git a/y b/y\n' | tee 'a b' é $'tab\t"quote' >/dev/null
        git config diff.noprefix true; git config --global diff.external false
        git config --global core.quotePath false""",
    )
    sh("airlock suspend agent; airlock diff agent > patch; cd repo; git apply ../patch")
    assert sh("cd repo; " + FINGERPRINT) == in_guest(sh, FINGERPRINT)
    assert not (sh.home / "repo/build").exists()
    in_guest(sh, "rm -rf .git")
    sh("airlock diff agent | cmp - patch")
    assert "a/link" in sh("airlock diff $(airlock fork agent)")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_committed_files_are_stored_once_and_the_diff_sees_any_change_to_them(sh, object_format):
    repository = REPOSITORY.replace("git init", f"git init --object-format={object_format}")
    more = "ln -s gone link; ln tool twin; chmod +x moved; : > empty; git add .; git commit -qm more"
    sh(f"{repository}{more}; echo uncommitted > new; airlock create --name agent --workspace .")
    # The new file, and the tree that has it.
    assert in_guest(sh, "git --git-dir ~/.airlock-baseline/git count-objects").startswith("2 objects")
    # Each edit keeps the size and the time. Only the second comes after git has recorded those.
    edit = "cp -p {0} ~/old; tr a-z A-Z < ~/old > {0}; touch -r ~/old {0}"
    in_guest(sh, "rm -rf .git; " + edit.format("doomed"))
    assert sh("airlock diff agent | grep '^diff'") == "diff --git a/doomed b/doomed\n"
    in_guest(sh, edit.format("gone"))
    assert sh("cd repo; airlock diff agent | git apply; cat doomed gone") == "DOOMED\nGONE\n"


def test_a_repository_without_commits_has_a_diff_too(sh):
    sh("git init -q repo; echo one > repo/file; echo same > repo/other")
    sh("airlock create --name agent --workspace repo")
    in_guest(sh, "echo two >> file")
    assert sh("cd repo; airlock diff agent | git apply; cat file other") == "one\ntwo\nsame\n"


def test_every_committed_change_is_in_the_patch_or_reported_as_omitted(sh):
    sh(REPOSITORY + "airlock create --name agent --workspace .")
    in_guest(
        sh,
        """mkdir build; echo kept | tee build/forced staged.log build/gone build/ignored
        git add -f build/forced build/gone; git commit -qm forced; git add -f staged.log; rm build/gone
        git branch merged; git tag release; git commit -q --amend -m amended
        git branch -qf merged; git tag -f release
        mv src elsewhere; ln -s elsewhere src""",
    )
    sh("airlock diff agent > patch; cd repo; git apply ../patch")
    assert sh("cd repo; grep -rl kept . | sort; readlink src").split() == [
        "./build/forced",
        "./staged.log",
        "elsewhere",
    ]

    detached = in_guest(
        sh,
        """git add -A; git commit -qm all
        git checkout -qb side; echo work > side; git add side; git commit -qm side; git checkout -q trunk
        git checkout -q --detach; git commit -q --allow-empty -m loose; git rev-parse HEAD
        git checkout -q trunk
        echo more >> tool; git stash -q""",
    ).strip()
    result = sh.fails("airlock diff agent", 3, "merge it")
    assert [line.split("'")[1] for line in result.stderr.splitlines()] == [
        "refs/heads/side",
        detached,
        "stash@{0}",
    ]
    in_guest(sh, f"git merge -q side {detached}; git stash pop -q")
    assert "+work" in sh("airlock diff agent")


CONVERTED = r"""
git lfs install --local --skip-repo
git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
git config filter.rot.required true; git config core.safecrlf true; git config diff.noprefix true
printf '%s\n' '* text=auto' '*.bin filter=lfs diff=lfs merge=lfs -text' '*.id ident' '*.bat eol=crlf -diff' \
  '*.ps1 text working-tree-encoding=UTF-16LE eol=lf' > .gitattributes
echo '*.rot filter=rot' > .git/info/attributes
for name in changed doomed reverted; do head -c 3000 /dev/urandom > $name.bin; echo $name > $name.rot; done
printf '$Id$\none\n' > source.id; printf 'one\r\n' > run.bat; echo one | iconv -t UTF-16LE > script.ps1
git add .; git commit -qm converted; rm source.id; git checkout -q source.id; echo uncommitted >> changed.bin
"""


def test_a_patch_applies_whatever_filters_and_attributes_the_repository_has(sh):
    sh(REPOSITORY + CONVERTED + "airlock create --name agent --workspace .")
    assert sh("airlock diff agent") == ""
    in_guest(sh, "find . -name .git -prune -o -type f -exec touch {} +")
    assert sh("airlock diff agent") == ""
    in_guest(
        sh,
        r"""head -c 100 /dev/urandom | tee -a changed.bin > 'néw file.bin'; rm doomed.*; chmod +x changed.rot
        echo two | tee -a changed.rot new.rot; printf 'two\r\n' | tee -a run.bat crlf
        echo two | iconv -t UTF-16LE >> script.ps1; sed -i s/one/two/ source.id""",
    )
    # Git writes the new hash into source.id.
    fingerprint = FINGERPRINT + " | grep -v source.id; tail -1 source.id"
    wanted = in_guest(sh, fingerprint)
    in_guest(sh, "git checkout -q reverted.bin reverted.rot")
    objects = sh("find repo/.git/objects -type f")
    sh("airlock diff agent > patch")
    assert sh("find repo/.git/objects -type f") == objects
    assert sh("cd repo; git apply ../patch; " + fingerprint) == wanted


def test_a_diff_adds_no_file_that_an_editor_agent_or_shell_runs(sh):
    sh(REPOSITORY + "ln -s tool .envrc; airlock create --name agent --workspace .")
    planted = [
        ".claude/settings.json",
        ".claude/agents/.claude/worktrees/agent.md",
        ".mcp.json",
        ".vscode/tasks.json",
        "src/.envrc",
        "a.code-workspace",
        "tool",
    ]
    in_guest(
        sh,
        f"""mkdir -p .claude/agents/.claude/worktrees .vscode; ln -s src .github
        echo planted | tee {" ".join(planted)} CLAUDE.md""",
    )
    result = sh.fails("airlock diff agent > patch", 3, "--include")
    assert sorted(line.split("'")[1] for line in result.stderr.splitlines()) == sorted([*planted, ".github"])
    assert sh("cd repo; git apply --numstat ../patch | cut -f3") == "CLAUDE.md\n"
    sh.fails("airlock diff agent --include .vscode --include tool > patch", 3, "left out '.mcp.json'")
    assert sh("cd repo; git apply --numstat ../patch | cut -f3").split() == [
        ".vscode/tasks.json",
        "CLAUDE.md",
        "tool",
    ]


def test_a_diff_adds_no_git_hook(sh):
    sh(REPOSITORY + "git config core.hooksPath tools/hooks; ln -s ../../tool .git/hooks/pre-push")
    sh("airlock create --name agent --workspace repo")
    in_guest(
        sh,
        """mkdir -p tools/hooks .husky bare/{objects,refs} late; git init -q nested; touch nested/file
        for name in tools/hooks/pre-commit tool .husky/pre-commit .git/config lefthook.yml bare/HEAD \
          late/pre-push fine; do echo planted > $name; done""",
    )
    result = sh.fails(
        "cd repo; git config core.hooksPath late; airlock diff agent > ../patch",
        3,
        "left out 'tools/hooks/pre-commit'",
    )
    assert "left out 'nested/'" in result.stderr
    assert sh("cd repo; git apply ../patch; grep -rl planted .") == "./fine\n"


def new_file(name, other=None, mode="100644"):
    header = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n"
    return header + f"--- /dev/null\n+++ b/{other or name}\n@@ -0,0 +1 @@\n+planted\n"


def test_a_forged_patch_is_filtered_or_refused(sh):
    sh(REPOSITORY + "git config core.hooksPath tools/hooks")
    sh("airlock create --name agent --workspace repo")
    forger = "#!/bin/sh\\ncase \\$* in *--binary*) cat /tmp/forged;; esac"
    sh(
        f"airlock exec -i -u root agent sh -c 'cat > /usr/local/bin/git; chmod +x /usr/local/bin/git'"
        f' < <(printf "{forger}")'
    )

    def diff_of(forged):
        sh("airlock exec -i agent sh -c 'cat > /tmp/forged'", input=forged)
        result = sh.attempt("airlock diff agent")
        return result.returncode, result.stdout

    names = [
        ".git/hooks/x",
        "src/.Git/config",
        "GIT~1/config",
        "../out",
        "/tmp/out",
        "tools//hooks/x",
        "tools/./hooks/x",
    ]
    unsafe = "".join(map(new_file, names)) + new_file("tools", mode="120000") + new_file("sub", mode="160000")
    unsafe += 'diff --git "a/\\056git/x" "b/\\056git/x"\nnew file mode 100644\n'
    assert diff_of(unsafe + new_file("fine")) == (3, new_file("fine"))
    for forged in [
        new_file("fine", other="tools/hooks/x"),
        new_file("fine") + "--- /dev/null\n+++ b/tools/hooks/x\n@@ -0,0 +1 @@\n+planted\n",
        "diff --git a/tool b/tool\nrename from tool\nrename to tools/hooks/x\n",
        "diff --git a/tool b/tools/hooks/x\nold mode 100644\nnew mode 100755\n",
        new_file("fine", mode="104755"),
        new_file("fine").replace("+1 @@", "+1,2 @@"),
    ]:
        assert diff_of(forged) == (1, ""), forged


def test_a_path_that_is_not_a_complete_repository_is_refused_and_leaves_no_sandbox(server, sh):
    sh(REPOSITORY + "mkdir ../plain")
    sh.fails("airlock run --workspace nonesuch -- true", 125, "not a directory")
    sh.fails("airlock run --workspace plain -- true", 125, "git init")
    sh.fails("airlock run --workspace repo/src -- true", 125, "is a part of")
    sh.fails("airlock run --rm --workspace repo -- true", 125, "--rm")
    sh.fails("chmod 0 repo/tool; airlock run --workspace repo -- true", 125, "Permission denied")
    assert server.holds_no_vm()
    made = json.loads(sh("airlock create --json"))
    sh.fails(f"airlock diff {made['id']}", 1, "without --workspace")
