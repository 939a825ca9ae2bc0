version: 1
instruction: The function in spans.py does not do what its docstring says. Fix it.
setup:
  - copy: files
check:
  collect: [spans.py]
  # The agent's code runs as a user who can neither read this folder nor use sudo.
  run: |
    chmod a+r /collected/spans.py
    setpriv --reuid=65534 --regid=65534 --clear-groups --no-new-privs python3 -c "$(cat try.py)" >got.txt || exit 1
    diff expected.txt got.txt
solution:
  - run: sed -i 's/in spans:/in sorted(spans):/; s/start < merged/start <= merged/; s/\[1\] = end/[1] = max(merged[-1][1], end)/' spans.py
