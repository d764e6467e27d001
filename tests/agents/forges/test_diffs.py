from agents.forges.diffs import numbered

NUMBERED = """\
 a.txt | 3 ++-
diff --git a/a.txt b/a.txt
--- a/a.txt
+++ b/a.txt
@@ -7,2 +9,3 @@ def rate():
9\t kept
--- removed, and like a header
10\t+++ added, and like a header
11\t+last
\\ No newline at end of file
diff --git a/gone.txt b/gone.txt
--- a/gone.txt
+++ /dev/null
@@ -1 +0,0 @@
-gone
diff --git a/new.txt b/new.txt
--- /dev/null
+++ b/new.txt
@@ -0,0 +1 @@
1\t+new"""


def test_only_the_lines_of_the_new_version_are_numbered():
    expected = NUMBERED.split("\n")
    assert list(numbered(line.split("\t")[-1] for line in expected)) == expected
