// Does what its first argument says, and exits with the errno of a call that fails.
// probe/main.go does the same in Go.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 16];
static volatile long sink;
static void *volatile kept;

static int check(int result) {
	if (result < 0) exit(errno);
	return result;
}

static void copy(int from) {
	for (int size; (size = check(read(from, buffer, sizeof buffer)));) check(write(1, buffer, size));
}

// It has no loop, and would take centuries.
__attribute__((noinline, optnone)) static void recurse(int depth) {
	if (depth == 0) return;
	recurse(depth - 1);
	recurse(depth - 1);
}

int main(int argc, char **argv) {
	if (argc < 2) return puts("hello") < 0;
	char *a = argv[2], *b = argc > 3 ? argv[3] : NULL;
#define ON(name) if (!strcmp(argv[1], name))
	ON("echo") for (int i = 2; i < argc; i++) puts(argv[i]);
	ON("complain") fputs(a, stderr);
	ON("env") puts(getenv(a) ? getenv(a) : "unset");
	ON("exit") return atoi(a);
	ON("trap") __builtin_trap();
	ON("now") printf("%lld\n", (long long)time(NULL));
	ON("random") {
		unsigned long long number;
		check(getentropy(&number, sizeof number));
		printf("%llu\n", number);
	}
	ON("cat") copy(a ? check(open(a, O_RDONLY)) : 0);
	ON("write") check(write(check(open(a, O_WRONLY | O_CREAT | O_TRUNC)), b, strlen(b)));
	ON("append") check(write(check(open(a, O_WRONLY | O_APPEND)), b, strlen(b)));
	ON("mkdir") check(mkdir(a, 0777));
	ON("rm") check(unlink(a));
	ON("mv") check(rename(a, b));
	ON("ln") check(link(a, b));
	ON("symlink") check(symlink(a, b));
	ON("touch") check(utimensat(AT_FDCWD, a, (struct timespec[]){{.tv_sec = 1000}, {.tv_sec = 1000}}, 0));
	ON("ls") {
		DIR *folder = opendir(a);
		if (!folder) return errno;
		for (struct dirent *entry; (entry = readdir(folder));)
			if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..")) puts(entry->d_name);
	}
	ON("opens") for (;;) check(open(a, O_RDONLY));
	ON("sleep") sleep(3600);
	ON("spin") for (;;) sink++;
	ON("recurse") recurse(100);
	ON("yes") for (;;) check(write(1, buffer, sizeof buffer));
	ON("fill") {
		int file = check(open(a, O_WRONLY | O_CREAT));
		for (int i = 0; i < 16 * atoi(b); i++) check(write(file, buffer, sizeof buffer));
	}
	ON("hog") for (int i = 0; i < atoi(a); i++) {
		if (!(kept = malloc(1 << 20))) return ENOMEM;
		memset(kept, 1, 1 << 20);
	}
}
