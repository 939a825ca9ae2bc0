version: 1
instruction: >
  access.log has a request on each line, and its last field is the status. Write to
  errors.txt each client address that got a status of 500 or more, with how often,
  as "ADDRESS COUNT". Put the highest count first.
setup:
  - copy: files
check:
  collect: [errors.txt]
  run: diff -b expected.txt /collected/errors.txt
solution:
  - run: awk '$NF >= 500 { n[$1]++ } END { for (a in n) print a, n[a] }' access.log | sort -k2,2nr >errors.txt
