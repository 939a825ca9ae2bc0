// Command probe is probe.c in Go.
package main

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"time"
)

var (
	buffer [1 << 16]byte
	kept   [][]byte
)

func check(err error) {
	if errno, is := errors.AsType[syscall.Errno](err); is {
		os.Exit(int(errno))
	} else if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	check(err)
	return value
}

func say(line string) { get(os.Stdout.WriteString(line + "\n")) }

func recurse(depth int) {
	if depth > 0 {
		recurse(depth - 1)
		recurse(depth - 1)
	}
}

func main() {
	args := append(os.Args, "", "", "")
	a, b := args[2], args[3]
	switch args[1] {
	case "":
		say("hello")
	case "echo":
		for _, arg := range os.Args[2:] {
			say(arg)
		}
	case "complain":
		get(os.Stderr.WriteString(a))
	case "env":
		value, set := os.LookupEnv(a)
		say(map[bool]string{true: value, false: "unset"}[set])
	case "exit":
		os.Exit(get(strconv.Atoi(a)))
	case "now":
		say(strconv.FormatInt(time.Now().Unix(), 10))
	case "random":
		say(strconv.FormatUint(rand.Uint64(), 10))
	case "cat":
		from := os.Stdin
		if a != "" {
			from = get(os.Open(a))
		}
		get(io.Copy(os.Stdout, from))
	case "write":
		check(os.WriteFile(a, []byte(b), 0o666))
	case "append":
		get(get(os.OpenFile(a, os.O_WRONLY|os.O_APPEND, 0)).WriteString(b))
	case "mkdir":
		check(os.Mkdir(a, 0o777))
	case "rm":
		check(syscall.Unlink(a))
	case "mv":
		check(syscall.Rename(a, b))
	case "ln":
		check(os.Link(a, b))
	case "symlink":
		check(os.Symlink(a, b))
	case "touch":
		check(os.Chtimes(a, time.Unix(1000, 0), time.Unix(1000, 0)))
	case "ls":
		for _, entry := range get(os.ReadDir(a)) {
			say(entry.Name())
		}
	case "opens":
		for {
			get(syscall.Open(a, syscall.O_RDONLY, 0))
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "spin":
		for {
		}
	case "recurse":
		recurse(100)
	case "yes":
		for {
			get(os.Stdout.Write(buffer[:]))
		}
	case "fill":
		file := get(os.Create(a))
		for range 16 * get(strconv.Atoi(b)) {
			get(file.Write(buffer[:]))
		}
	case "hog":
		for range get(strconv.Atoi(a)) {
			kept = append(kept, make([]byte, 1<<20))
		}
	}
}
