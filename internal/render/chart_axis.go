package render

import (
	"math"
	"strconv"
	"time"
)

type tick struct {
	coordinate float64
	label      string
}

// axis spans the coordinates from low to high, which differ.
type axis struct {
	low, high float64
	ticks     []tick
}

// getFraction maps low to 0 and high to 1. The terms are halved, so that the difference of any two doubles is finite.
func (a axis) getFraction(coordinate float64) float64 {
	return (coordinate/2 - a.low/2) / (a.high/2 - a.low/2)
}

func (a axis) measureLabels() (maxWidth float64) {
	for _, t := range a.ticks {
		maxWidth = max(maxWidth, measureLabel(t.label))
	}
	return maxWidth
}

// roundStep returns the smallest number of the form 1, 2 or 5 times a power of ten that is at least minStep.
func roundStep(minStep float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(minStep))))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= minStep {
			return factor * power
		}
	}
	return 10 * power
}

// buildNumberAxis extends the range to multiples of a round step, which is at least minStep.
func buildNumberAxis(low, high, tickCount, minStep float64) axis {
	if high/2-low/2 <= math.Abs(high)*1e-13+1e-300 {
		margin := math.Abs(high) / 10
		if margin < 1e-290 {
			margin = 1
		}
		low, high = clampToFinite(low-margin), clampToFinite(high+margin)
	}
	step := roundStep(max(high/tickCount-low/tickCount, minStep))
	first, last := math.Floor(low/step), math.Ceil(high/step)
	result := axis{low: clampToFinite(first * step), high: clampToFinite(last * step)}
	for index := first; index <= last; index++ {
		if coordinate := index * step; !math.IsInf(coordinate, 0) {
			result.ticks = append(result.ticks, tick{coordinate, formatTick(coordinate, step, low, high)})
		}
	}
	return result
}

func clampToFinite(n float64) float64 { return max(min(n, math.MaxFloat64), -math.MaxFloat64) }

// formatTick formats a multiple of step, on an axis from low to high.
func formatTick(coordinate, step, low, high float64) string {
	magnitude, suffix := max(-low, high), ""
	switch {
	case coordinate == 0:
		return "0"
	case magnitude >= 1e15 || magnitude < 1e-4:
		return strconv.FormatFloat(coordinate, 'g', 15, 64)
	case step >= 1e4:
		thousands := min(int(math.Log10(magnitude))/3, 4)
		unit := math.Pow10(3 * thousands)
		coordinate, step, suffix = coordinate/unit, step/unit, []string{"", "K", "M", "B", "T"}[thousands]
	}
	digits := strconv.FormatFloat(coordinate, 'f', max(-int(math.Floor(math.Log10(step)+1e-9)), 0), 64)
	if mayBeYears := low > 1000 && high < 2500; mayBeYears {
		return digits
	}
	return groupDigits(digits) + suffix
}

const (
	secondsPerHour = 3600
	secondsPerDay  = 24 * secondsPerHour
	// maxTimeSeconds exceeds the range of Spark's dates. Up to it, adding one second to a double is exact.
	maxTimeSeconds = 1e15
)

var fixedTimeSteps = []struct {
	seconds []float64
	layout  string
}{
	{[]float64{1, 5, 15, 30}, time.TimeOnly},
	{[]float64{60, 300, 900, secondsPerHour, 3 * secondsPerHour, 6 * secondsPerHour, secondsPerDay / 2},
		"01-02 15:04"},
	{[]float64{secondsPerDay, 2 * secondsPerDay, 7 * secondsPerDay, 14 * secondsPerDay}, time.DateOnly},
}

// buildTimeAxis takes seconds since 1970, and labels them in UTC.
func buildTimeAxis(low, high, tickCount float64) axis {
	if high-low < 1 {
		low, high = low-1, high+1
	}
	result, minStep := axis{low: low, high: high}, (high-low)/tickCount
	for _, group := range fixedTimeSteps {
		for _, step := range group.seconds {
			if step < minStep {
				continue
			}
			for seconds := math.Ceil(low/step) * step; seconds <= high; seconds += step {
				label := time.Unix(int64(seconds), 0).UTC().Format(group.layout)
				result.ticks = append(result.ticks, tick{seconds, label})
			}
			return result
		}
	}
	result.ticks = listMonthTicks(low, high, minStep)
	return result
}

func listMonthTicks(low, high, minStep float64) (ticks []tick) {
	monthStep, layout := 12*int(max(roundStep(minStep/365/secondsPerDay), 1)), "2006"
	for _, months := range []int{6, 3, 2, 1} {
		if float64(months*31*secondsPerDay) >= minStep {
			monthStep, layout = months, "2006-01"
		}
	}
	for month := time.Unix(int64(low), 0).UTC().Year() * 12 / monthStep * monthStep; ; month += monthStep {
		start := time.Date(0, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC)
		seconds := float64(start.Unix())
		if seconds > high {
			return ticks
		}
		if seconds >= low {
			ticks = append(ticks, tick{seconds, start.Format(layout)})
		}
	}
}

// buildCategoryAxis labels at most maxTickCount categories, at a regular interval that includes the last one.
func buildCategoryAxis(labels []string, maxTickCount int) axis {
	result := axis{low: -0.5, high: float64(len(labels)) - 0.5}
	interval := (len(labels) + maxTickCount - 1) / maxTickCount
	for i := (len(labels) - 1) % interval; i < len(labels); i += interval {
		result.ticks = append(result.ticks, tick{float64(i), truncate(labels[i], maxLabelLength)})
	}
	return result
}
