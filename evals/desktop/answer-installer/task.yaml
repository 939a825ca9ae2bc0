version: 1
instruction: >
  An installer is waiting in the terminal on the screen. Have it use port 8443, with no
  usage reports, and keep its other defaults.
sandbox: {desktop: true}
setup:
  - copy: files/install.sh
    to: /tmp/install.sh
  - launch: [xterm, -T, Installer, -e, sh, /tmp/install.sh]
check:
  collect: [server.conf]
  run: test "$(xargs </collected/server.conf)" = 'folder=/srv/wiki port=8443 reports=n'
solution:
  - type: "\n8443\nn\n"
  - run: until test -s server.conf; do sleep 0.05; done
