# From a page of docs/ to the Markdown of a man page.

# The title gives way to NAME, and the other headings move up.
1d
s/^## (.*)/# \U\1/
s/^### /## /

# A list item whose first line ends in a break is a term and its definition.
/^- .*\\$/ {
    N
    s/^- (.*)\\\n  /\n\1\n: /
}

# Comments go, and a link to another page leaves its text.
/^<!--/d
s/\[([^]]*\([0-9]\))\]\([^)]*\)/**\1**/g
s/\[([^]]*)\]\(([a-z]+\.md)[^)]*\)/\1 (docs\/\2)/g
