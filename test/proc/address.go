package proc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// reservations holds a UDP socket for each address that was handed out. It keeps this process,
// and the test packages that run beside it, from choosing the same port again.
var reservations sync.Map

// FreeAddress finds a loopback address for a child to listen on. Its port lies below those
// that the kernel hands out, so no outgoing connection takes it while the child restarts.
func FreeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		reservations.Store(address, reservation)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}
