version: 1
instruction: In the terminal on the screen, pack the folder notes into notes.tar.gz, without its .tmp files.
sandbox: {desktop: true}
setup:
  - run: mkdir notes && touch notes/ideas.txt notes/plan.txt notes/plan.tmp
  - launch: [xterm]
check:
  collect: [notes.tar.gz]
  run: test "$(tar -tzf /collected/notes.tar.gz | grep -v '/$' | sed 's,^\./,,' | sort | xargs)" = 'notes/ideas.txt notes/plan.txt'
solution:
  - type: "tar -czf packing --exclude '*.tmp' notes && mv packing notes.tar.gz\n"
  - run: until test -e notes.tar.gz; do sleep 0.05; done
