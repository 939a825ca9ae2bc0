version: 1
instruction: >
  The names of the files in photos begin with a date. Move each into a folder for its
  year, such as photos/2021, and keep its name. Leave files with no date where they are.
setup:
  - run: |
      mkdir photos
      for name in '2021-03-09 harbour.jpg' 2021-11-30.jpg '2023-07-14 the hill.jpg' 2024-01-02-snow.png 'notes 2022.txt'; do
        echo "$name" >"photos/$name"
      done
check:
  collect: [photos]
  run: (cd /collected/photos && grep -r .) | LC_ALL=C sort | diff expected.txt -
solution:
  - run: |
      cd photos
      for name in [0-9][0-9][0-9][0-9]-*; do
        mkdir -p "${name%%-*}"
        mv "$name" "${name%%-*}"
      done
