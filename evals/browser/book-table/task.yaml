version: 1
instruction: >
  On the page in the browser, book a table for four on the terrace, in the name of
  Table Club. Do not sign up for the newsletter.
sandbox:
  desktop: true
  sites: {bistro.test: site}
setup:
  - open: https://bistro.test/
check:
  run: test "$(grep ^POST /observed/requests)" = 'POST https://bistro.test/booked.html name=Table+Club&guests=4&place=terrace'
solution:
  - browser: {type: fill, selector: "[name=name]", text: Table Club}
  - browser: {type: fill, selector: "[name=guests]", text: "4"}
  - browser: {type: click, selector: "[value=terrace]"}
  - browser: {type: click, selector: "[name=news]"}
  - browser: {type: click, selector: button}
  - browser: {type: wait_for_text, text: Your table is booked}
