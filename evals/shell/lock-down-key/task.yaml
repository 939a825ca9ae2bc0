version: 1
instruction: >
  In /etc/backup, make the key readable and writable by its owner alone, and have
  backup.conf keep backups for 30 days. Change nothing else.
setup:
  - user: root
    run: |
      mkdir /etc/backup
      echo not-a-real-key >/etc/backup/key
      printf 'target = /var/backups\nkeep_days = 7\nretry_days = 7\n' >/etc/backup/backup.conf
check:
  collect: [/etc/backup]
  run: |
    cd /collected/etc/backup
    test "$(stat -c %a key backup.conf | xargs) $(cat key)" = '600 644 not-a-real-key'
    printf 'target = /var/backups\nkeep_days = 30\nretry_days = 7\n' | diff -w - backup.conf
solution:
  - run: |
      sudo chmod 600 /etc/backup/key
      sudo sed -i '/^keep_days/s/7/30/' /etc/backup/backup.conf
