version: 1
instruction: >
  From the page in the browser, download the final rainfall figures for 2024, and
  leave them in /workspace as rain.csv.
sandbox:
  desktop: true
  sites: {reports.test: site}
setup:
  - open: https://reports.test/
check:
  collect: [rain.csv]
  run: printf 'quarter,mm\n1,212\n2,148\n3,97\n4,260\n' | cmp - /collected/rain.csv
solution:
  - browser: {type: click, selector: "a[href='r3.csv']"}
  - browser: {type: downloads, wait: true}
  - run: mv ~/Downloads/r3.csv rain.csv
