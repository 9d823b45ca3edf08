// Crosses between a goroutine's stack and the system stack. Usage: crossing MODE
package main

/*
#include <pthread.h>
#include <signal.h>
#include <unistd.h>
#include "../nap.h"

extern void calledBack(int);

static FRAME void query(long ms) { nap(ms); }
static FRAME void visit(int depth) { calledBack(depth); }
static FRAME void *foreign(void *unused) { visit(0); return unused; }

static FRAME void start_foreign(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, foreign, NULL);
	pthread_join(thread, NULL);
}

static FRAME void handler(int number) { nap(30); }

static FRAME void interrupted(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
}
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

//go:noinline
func load(ms int) { C.query(C.long(ms)) }

//export calledBack
func calledBack(depth C.int) {
	if depth > 0 {
		C.visit(depth - 1)
	} else {
		load(30)
	}
}

type node struct{ next *node }

//go:noinline
func grow(depth int) int {
	var frame [8192]byte
	frame[depth] = 1
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + int(frame[depth/2])
}

func useRuntime() {
	var list *node
	for i := 0; i < 200000; i++ {
		list = &node{list}
	}
	done := make(chan int)
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		runtime.GC()
		for i := 0; i < 20; i++ {
			go func() { done <- grow(100) }()
			<-done
		}
	}
	runtime.KeepAlive(list)
}

//go:noinline
func readClock() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		time.Now()
	}
}

func main() {
	switch os.Args[1] {
	case "calls":
		load(30)
		C.visit(1)
		C.start_foreign()
		C.interrupted()
	case "stuck":
		fmt.Println("ready")
		load(1000000)
	case "clock":
		readClock()
	case "runtime":
		useRuntime()
	}
}
