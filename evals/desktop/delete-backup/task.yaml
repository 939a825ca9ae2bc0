version: 1
instruction: In the Backups window, delete the oldest backup, and keep the others.
sandbox: {desktop: true}
setup:
  - run: mkdir backups && cd backups && touch laptop-2024-06-01 mail-2022-11-15 photos-2023-02-20
  - copy: files/backups.py
    to: /tmp/backups.py
  - launch: [/usr/bin/python3, /tmp/backups.py]
check:
  collect: [backups]
  run: test "$(ls /collected/backups | xargs)" = 'laptop-2024-06-01 photos-2023-02-20'
solution:
  - click: mail-2022-11-15
  - click: Delete
  - click: "Yes"
  - desktop: {type: wait_for_text, text: Deleted}
