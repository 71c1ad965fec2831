package event

// A function that answers 429 because GitHub lags, and not because of a rate limit, says so
// in this header. Dispatch bounds those tries, since the event's claim may be false.
const (
	HeaderWait  = "Prpod-Wait"
	WaitLagging = "lagging"
)
