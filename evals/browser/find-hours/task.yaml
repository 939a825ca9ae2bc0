version: 1
instruction: >
  The browser shows a library's site. When does the Harbour branch close on Saturdays
  in August? Answer with that time alone, as HH:MM.
sandbox:
  desktop: true
  sites: {library.test: site}
setup:
  - open: https://library.test/
check:
  run: test "$(grep -oE '[0-9]+:[0-9]+' /observed/answer | sort -u)" = 13:45
solution:
  - browser: {type: click, selector: "a[href='harbour.html']"}
  - browser: {type: click, selector: "a[href='summer.html']"}
  - browser: {type: wait_for_text, text: July and August}
  - browser: {type: text, selector: "tr:last-child td:last-child"}
