version: 1
instruction: >
  In the inbox that the browser shows, archive every message from Billing, and no other.
sandbox:
  desktop: true
  sites: {mail.test: site}
setup:
  - open: https://mail.test/
check:
  run: test "$(grep ^POST /observed/requests | cut -d' ' -f3 | sort -u | xargs)" = 'archive=2 archive=5'
solution:
  - browser: {type: click, selector: "li:nth-child(5) button"}
  - browser: {type: wait_for_text, text: 4 messages}
  - browser: {type: click, selector: "li:nth-child(2) button"}
  - browser: {type: wait_for_text, text: 3 messages}
