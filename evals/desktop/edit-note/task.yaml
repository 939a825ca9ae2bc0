version: 1
instruction: In the editor on the screen, add "crème fraîche" as a last line of the shopping list, and save it.
sandbox: {desktop: true}
setup:
  - run: printf 'leeks\npotatoes' >shopping.txt
  - copy: files/editor.py
    to: /tmp/editor.py
  - launch: [/usr/bin/python3, /tmp/editor.py, shopping.txt]
check:
  collect: [shopping.txt]
  run: test "$(cat /collected/shopping.txt)" = "$(printf 'leeks\npotatoes\ncrème fraîche')"
solution:
  - click: Text
  - key: ctrl+End
  - type: "\ncrème fraîche"
  - click: Save
  - desktop: {type: wait_for_text, text: Saved}
