version: 1
instruction: In the Preferences window, turn on the dark theme and turn off automatic updates. Then save.
sandbox: {desktop: true}
setup:
  - copy: files/preferences.py
    to: /tmp/preferences.py
  - launch: [/usr/bin/python3, /tmp/preferences.py]
check:
  collect: [preferences.txt]
  run: printf 'Dark theme\nShow the toolbar\n' | diff - /collected/preferences.txt
solution:
  - click: Dark theme
  - click: Advanced
  - click: Update automatically
  - click: Save
  - desktop: {type: wait_for_text, text: Saved}
