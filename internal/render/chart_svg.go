package render

import (
	"math"
	"slices"
	"strings"

	"synapsekernel/internal/explore"
)

// Lengths are in CSS pixels.
const (
	minChartWidth, maxChartWidth = 320, 1200
	plotHeight                   = 250
	lineHeight                   = 18
	characterWidth               = 6.3
	maxLabelLength               = 24
	// A line with more points than this has no visible dots.
	maxDottedPoints = 40
	restColour      = "#8a94a3"
)

var seriesColours = []string{"#3b82f6", "#f59e0b", "#22a565", "#e5484d", "#a06cf0", "#14b0c4", "#ec6cb0", "#a3873a"}

type svgOptions struct {
	width       int
	hasTooltips bool
	// isStandalone is for an image, which inherits no colour from the page and has no footer for the notes.
	isStandalone bool
}

// plot draws one chart. Its marks are inside the rectangle from left to right and from top to bottom.
type plot struct {
	explore.Chart
	svgOptions
	svg                      page
	xAxis, yAxis             axis
	left, right, top, bottom float64
}

// DrawChartSVG returns an svg element that takes its text colour from the page, or "" if chart has no marks or is
// malformed.
func DrawChartSVG(chart explore.Chart, width int) string {
	if !hasValidCoordinates(chart) {
		return ""
	}
	return string(drawSVG(chart, svgOptions{width: min(max(width, minChartWidth), maxChartWidth), hasTooltips: true}))
}

func drawSVG(chart explore.Chart, options svgOptions) markup {
	if countPoints(chart) == 0 {
		return ""
	}
	p := &plot{Chart: chart, svgOptions: options, right: float64(options.width) - 24}
	p.yAxis = p.buildYAxis()
	p.left = 40 + p.yAxis.measureLabels()
	p.xAxis = p.buildXAxis()
	p.top = p.addLegend()
	p.bottom = p.top + plotHeight
	height := p.addAxes()
	for index, series := range chart.Series {
		p.addSeries(index, series)
	}
	var colour markup
	if options.isStandalone {
		colour = ` color="#777"`
		for _, note := range chart.Notes {
			p.svg.add(`<text x="12" y="%.0f">%s</text>`, height+6, escapeLabel(note))
			height += lineHeight
		}
	}
	return htmlf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" `+
		`role="group" aria-label="%s" font-family="system-ui,sans-serif" font-size="11" fill="currentColor"%s>%s</svg>`,
		options.width, height, escapeLabel(describeChart(chart)), colour, markup(p.svg.html.String()))
}

// hasValidCoordinates reports whether each point's x is in the range of the chart's categories or of a time axis.
func hasValidCoordinates(chart explore.Chart) bool {
	hasCategories := chart.XScale == "category" || chart.Spec.Kind == "bar"
	for _, series := range chart.Series {
		for _, point := range series.Points {
			if hasCategories && (point.X < 0 || point.X >= float64(len(chart.Categories))) {
				return false
			}
			if chart.XScale == "time" && max(math.Abs(point.X), math.Abs(point.XEnd)) > maxTimeSeconds {
				return false
			}
		}
	}
	return true
}

func countPoints(chart explore.Chart) (count int) {
	for _, series := range chart.Series {
		count += len(series.Points)
	}
	return count
}

// getRange returns the extremes of the coordinates that getCoordinates returns for each point.
func (p *plot) getRange(getCoordinates func(explore.Point) (float64, float64)) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, series := range p.Series {
		for _, point := range series.Points {
			first, second := getCoordinates(point)
			low, high = min(low, first, second), max(high, first, second)
		}
	}
	return low, high
}

func (p *plot) hasBars() bool { return p.Spec.Kind == "bar" || p.Spec.Kind == "histogram" }

func (p *plot) buildYAxis() axis {
	minStep := 1.0
	low, high := p.getRange(func(point explore.Point) (float64, float64) {
		if point.Y != math.Trunc(point.Y) {
			minStep = 0
		}
		if p.hasBars() {
			return 0, point.Y
		}
		return point.Y, point.Y
	})
	return buildNumberAxis(low, high, 6, minStep)
}

func (p *plot) buildXAxis() axis {
	width := p.right - p.left
	if p.XScale == "category" {
		var labels []string
		for _, category := range p.Categories {
			labels = append(labels, formatGroup(category))
		}
		return buildCategoryAxis(labels, max(int(width/12), 1))
	}
	low, high := p.getRange(func(point explore.Point) (float64, float64) {
		if p.Spec.Kind == "histogram" {
			return point.X, point.XEnd
		}
		return point.X, point.X
	})
	if p.XScale == "time" {
		return buildTimeAxis(low, high, max(width/90, 3))
	}
	return buildNumberAxis(low, high, max(width/80, 3), 0)
}

func (p *plot) toX(coordinate float64) float64 {
	return p.left + p.xAxis.getFraction(coordinate)*(p.right-p.left)
}

func (p *plot) toY(coordinate float64) float64 {
	return p.bottom - p.yAxis.getFraction(coordinate)*plotHeight
}

// addLegend returns the y coordinate below it.
func (p *plot) addLegend() float64 {
	if p.Spec.Series == nil {
		return 14
	}
	title := truncate(escapeLabel(p.SeriesTitle), maxLabelLength)
	x, y := p.left+measureLabel(title)+16, float64(lineHeight)
	p.svg.add(`<text x="%.0f" y="%.0f" font-weight="600">%s</text>`, p.left, y, title)
	for index, series := range p.Series {
		label := truncate(formatGroup(series.Group), maxLabelLength)
		if x+14+measureLabel(label) > p.right {
			x, y = p.left, y+lineHeight
		}
		p.svg.add(`<path d="M%.0f %.0fh9v9h-9z" fill="%s"/><text x="%.0f" y="%.0f">%s</text>`,
			x, y-8, getSeriesColour(index, series), x+14, y, label)
		x += measureLabel(label) + 28
	}
	return y + lineHeight
}

// addAxes returns the y coordinate below them.
func (p *plot) addAxes() float64 {
	p.svg.add(`<g text-anchor="end" fill-opacity="0.75">`)
	for _, t := range p.yAxis.ticks {
		opacity := 0.2
		if t.coordinate == 0 {
			opacity = 0.7
		}
		p.svg.add(`<path d="M%.0f %.1fH%.0f" stroke="#888" stroke-opacity="%.1f"/><text x="%.0f" y="%.0f">%s</text>`,
			p.left, p.toY(t.coordinate), p.right, opacity, p.left-8, p.toY(t.coordinate)+4, t.label)
	}
	labelWidth, labelHeight := p.xAxis.measureLabels(), float64(lineHeight)
	angle := p.chooseLabelAngle(labelWidth)
	for _, t := range p.xAxis.ticks {
		if angle == 0 {
			x := min(p.toX(t.coordinate), float64(p.width)-measureLabel(t.label)/2)
			p.svg.add(`<text x="%.0f" y="%.0f" text-anchor="middle">%s</text>`, x, p.bottom+17, t.label)
			continue
		}
		p.svg.add(`<text transform="translate(%.0f %.0f) rotate(-%.0f)">%s</text>`,
			p.toX(t.coordinate)+4, p.bottom+10, angle, t.label)
		labelHeight = 12 + labelWidth*math.Sin(angle*math.Pi/180)
	}
	titleY := p.bottom + labelHeight + lineHeight
	p.svg.add(`</g><g text-anchor="middle" font-weight="600">`)
	p.svg.add(`<text transform="translate(20 %.0f) rotate(-90)">%s</text>`,
		(p.top+p.bottom)/2, truncate(escapeLabel(p.YTitle), 38))
	p.svg.add(`<text x="%.0f" y="%.0f">%s</text></g>`, (p.left+p.right)/2, titleY, escapeLabel(p.XTitle))
	return titleY + 12
}

// chooseLabelAngle returns the smallest of 0, 45 and 90 degrees at which no x label overlaps another or is clipped.
func (p *plot) chooseLabelAngle(labelWidth float64) float64 {
	spacing := (p.right - p.left) / float64(max(len(p.xAxis.ticks), 1))
	isClipped := func(t tick) bool { return measureLabel(t.label)*math.Sqrt2/2 > p.toX(t.coordinate) }
	switch {
	case labelWidth+6 <= spacing:
		return 0
	case spacing >= 15 && !slices.ContainsFunc(p.xAxis.ticks, isClipped):
		return 45
	}
	return 90
}

func (p *plot) addSeries(index int, series explore.Series) {
	colour := getSeriesColour(index, series)
	p.svg.add(`<g fill="%s">`, colour)
	if p.Spec.Kind == "line" {
		p.svg.add(`<polyline fill="none" stroke="%s" stroke-width="1.8" stroke-linejoin="round" points="`, colour)
		for _, point := range series.Points {
			p.svg.add(`%.1f,%.1f `, p.toX(point.X), p.toY(point.Y))
		}
		p.svg.add(`"/>`)
	}
	if p.hasBars() {
		p.addBars(index, series)
	} else {
		p.addDots(series)
	}
	p.svg.add(`</g>`)
}

func (p *plot) addBars(seriesIndex int, series explore.Series) {
	// The bars of one category share 80% of its width, and none is wider than a twelfth of the plot.
	barWidth := min(0.8/float64(len(p.Series)), float64(len(p.Categories))/12)
	for _, point := range series.Points {
		start, end := point.X, point.XEnd
		var attributes markup
		if p.Spec.Kind == "bar" {
			start += (float64(seriesIndex) - float64(len(p.Series))/2) * barWidth
			end = start + barWidth
			if index := int(point.X); p.Spec.Series == nil && index < len(p.Categories) && p.Categories[index].IsRest {
				attributes = htmlf(` fill="%s"`, restColour)
			}
		}
		if point.Condition != "" {
			attributes += htmlf(` role="button" tabindex="0" data-condition="%s"`, point.Condition)
		}
		// A bar that is not zero is at least one pixel high, so that an outlier's bin is visible.
		height := math.Abs(p.toY(point.Y) - p.toY(0))
		if point.Y != 0 {
			height = max(height, 1)
		}
		top := p.toY(0)
		if point.Y > 0 {
			top -= height
		}
		p.svg.add(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="2"%s>%s</rect>`, p.toX(start), top,
			max(p.toX(end)-p.toX(start)-1, 1), height, attributes, p.drawTooltip(series, point))
	}
}

func (p *plot) addDots(series explore.Series) {
	opacity := 1.0
	switch {
	case p.Spec.Kind == "scatter":
		opacity = 0.6
	case len(series.Points) > maxDottedPoints && !p.hasTooltips:
		return
	case len(series.Points) > maxDottedPoints:
		opacity = 0
	}
	_, maxRowCount := p.getRange(func(point explore.Point) (float64, float64) { return 1, float64(point.RowCount) })
	p.svg.add(`<g fill-opacity="%.1f">`, opacity)
	for _, point := range series.Points {
		radius := 3.0
		if p.Spec.Kind == "scatter" && maxRowCount > 1 {
			radius = 1.8 + 4*math.Sqrt(float64(point.RowCount)/maxRowCount)
		}
		p.svg.add(`<circle cx="%.1f" cy="%.1f" r="%.2g">%s</circle>`,
			p.toX(point.X), p.toY(point.Y), radius, p.drawTooltip(series, point))
	}
	p.svg.add(`</g>`)
}

func (p *plot) drawTooltip(series explore.Series, point explore.Point) markup {
	if !p.hasTooltips {
		return ""
	}
	text := point.XText + ": " + groupDigits(point.YText)
	switch {
	case p.Spec.Kind == "histogram":
		text = point.XText + ": " + formatCount(int(point.Y), "row")
	case p.Spec.Kind == "scatter" && point.RowCount > 1:
		text += " (" + formatCount(point.RowCount, "row") + ")"
	}
	if p.Spec.Series != nil {
		text = formatGroup(series.Group) + ", " + text
	}
	return htmlf(`<title>%s</title>`, escapeLabel(text))
}

func getSeriesColour(index int, series explore.Series) string {
	if series.IsRest {
		return restColour
	}
	return seriesColours[index%len(seriesColours)]
}

func formatGroup(group explore.Group) string {
	if group.Label == nil {
		return "null"
	}
	return escapeLabel(quoteIfPadded(*group.Label))
}

var noncharacterReplacer = strings.NewReplacer("\ufffe", "\ufffd", "\uffff", "\ufffd")

// escapeLabel replaces the characters that XML forbids, with which a standalone image would not load.
func escapeLabel(text string) string { return noncharacterReplacer.Replace(escapeControls(text)) }

// measureLabel estimates a width, since the font is the page's.
func measureLabel(label string) float64 { return characterWidth * float64(measureWidth(label)) }
