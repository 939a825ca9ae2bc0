version: 1
instruction: >
  In the shop that the browser shows, order the cheapest lamp that is in stock, and
  nothing else. The list has more than one page.
sandbox:
  desktop: true
  sites: {lamps.test: site}
setup:
  - open: https://lamps.test/
check:
  run: test "$(grep ^POST /observed/requests)" = 'POST https://lamps.test/ordered.html lamp=reed'
solution:
  - browser: {type: click, selector: a}
  - browser: {type: click, selector: "[value=reed]"}
  - browser: {type: wait_for_text, text: Thank you}
