version: 1
instruction: >
  Someone deleted prices.csv from the Git repository in shop. Put its last version
  back in the working tree, and undo no other change.
setup:
  - run: |
      git init -q shop
      cd shop
      git config user.name Shop
      git config user.email shop@example.com
      save() { git add -A; git commit -qm "$1"; }
      echo tea,3 >prices.csv; echo closed >sign.txt; save 'Open a shop'
      echo cake,5 >>prices.csv; save 'Sell cake'
      rm prices.csv; echo open >sign.txt; save 'Tidy up'
      echo 9-17 >hours.txt; save 'Give the hours'
check:
  collect: [shop/prices.csv, shop/sign.txt, shop/hours.txt]
  run: cd /collected/shop && test "$(cat prices.csv sign.txt hours.txt | xargs)" = 'tea,3 cake,5 open 9-17'
solution:
  - run: cd shop && git restore --source "$(git rev-list -1 HEAD -- prices.csv)^" prices.csv
