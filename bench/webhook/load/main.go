// Opens all connections at once, then posts a review on each, again and again, and prints one line of JSON.
// Usage: load ADDRESS SERVER-PID REVIEW CONNECTIONS SECONDS PATH
package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// User and system time, which the kernel reports in hundredths of a second.
func cpuTime(pid string) time.Duration {
	stat := string(must(os.ReadFile("/proc/" + pid + "/stat")))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

func inParallel(count int, work func(int)) {
	var group sync.WaitGroup
	group.Add(count)
	for index := 0; index < count; index++ {
		go func(index int) { defer group.Done(); work(index) }(index)
	}
	group.Wait()
}

func post(connection *tls.Conn, request []byte, until time.Time) (latencies []time.Duration) {
	replies := bufio.NewReader(connection)
	for start := time.Now(); start.Before(until); start = time.Now() {
		must(connection.Write(request))
		reply := must(http.ReadResponse(replies, nil))
		if body := must(io.ReadAll(reply.Body)); !strings.Contains(string(body), `"patch":`) {
			log.Fatalf("an answer without a patch: %s %s", reply.Status, body)
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies
}

func main() {
	address, pid, review := os.Args[1], os.Args[2], must(os.ReadFile(os.Args[3]))
	count, seconds := must(strconv.Atoi(os.Args[4])), must(strconv.Atoi(os.Args[5]))
	request := []byte(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"+
		"Content-Length: %d\r\n\r\n%s", os.Args[6], address, len(review), review))

	connections := make([]*tls.Conn, count)
	inParallel(count, func(index int) {
		connections[index] = must(tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}))
	})

	each := make([][]time.Duration, count)
	before, start := cpuTime(pid), time.Now()
	inParallel(count, func(index int) {
		each[index] = post(connections[index], request, start.Add(time.Duration(seconds)*time.Second))
	})
	cpu, elapsed := cpuTime(pid)-before, time.Since(start)

	var all []time.Duration
	for _, latencies := range each {
		all = append(all, latencies...)
	}
	sort.Slice(all, func(a, b int) bool { return all[a] < all[b] })
	fmt.Printf(`{"cpu_us": %f, "p99_ms": %f, "per_second": %f}`+"\n", cpu.Seconds()*1e6/float64(len(all)),
		all[len(all)*99/100].Seconds()*1e3, float64(len(all))/elapsed.Seconds())
}
