# Prints the C++ of a Markdown page: its ```cpp blocks, and what a reader need not see, which stands
# in comments of the form <!-- cpp: ... -->.
/^```/ { inside = ($0 == "```cpp"); if (inside) printf "#line %d \"%s\"\n", FNR + 1, FILENAME; next }
inside { print }
sub(/^<!-- cpp: /, "") && sub(/ -->$/, "") { print }
