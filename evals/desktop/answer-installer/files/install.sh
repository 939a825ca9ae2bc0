ask() {
	printf '%s [%s]: ' "$1" "$2" >&2
	read -r reply
	echo "${reply:-$2}"
}

folder=$(ask 'Folder for the pages' /srv/wiki)
port=$(ask 'Port' 8080)
reports=$(ask 'Send usage reports? y or n' y)
printf 'folder=%s\nport=%s\nreports=%.1s\n' "$folder" "$port" "$reports" >server.conf
echo 'Installed. Press Enter to close.'
read -r _
