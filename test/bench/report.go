package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

type samples []time.Duration

func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

func short(d time.Duration) string {
	switch ms := float64(d) / float64(time.Millisecond); {
	case ms < 20:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func row(measure, result, target string, met bool) {
	fmt.Printf("| %s | %s | %s | %s |\n", measure, result, target, map[bool]string{true: "met", false: "missed"}[met])
}

// note is a row with no target.
func note(measure, result string) { fmt.Printf("| %s | %s | | |\n", measure, result) }

// ratioRow gives a p99 only where there are samples enough for one.
func ratioRow(measure string, ours, floor samples, most float64) {
	ratio := func(d time.Duration) float64 { return float64(d) / float64(floor.median()) }
	result := fmt.Sprintf("%.2f× (%s; floor %s)", ratio(ours.median()), short(ours.median()), short(floor.median()))
	if len(ours) >= 100 {
		result += fmt.Sprintf(", p99 %.2f×", ratio(ours.quantile(0.99)))
	}
	row(measure, result, fmt.Sprintf("%g×", most), ratio(ours.median()) <= most)
}
