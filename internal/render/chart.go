package render

import (
	"encoding/base64"
	"strings"

	"synapsekernel/internal/explore"
	"synapsekernel/internal/protocol"
)

const (
	savedChartWidth = 760
	// maxSavedTooltips bounds the size of a saved chart, in which a tooltip is longer than its mark.
	maxSavedTooltips = 1000
)

// drawChart returns a chart that needs no script. The HTML has it inline, with the page's colours and tooltips, and as
// an image, which replaces it where a sanitizer removes styles and svg elements. PDF and Markdown use image/svg+xml.
func drawChart(chart explore.Chart) protocol.Bundle {
	if !hasValidCoordinates(chart) {
		return DrawText("The session sent a chart with a point whose x is out of range.")
	}
	footer := strings.Join(append([]string{formatCount(chart.RowCount, "row") + " drawn."}, chart.Notes...), " ")
	text := escapeControls(describeChart(chart)) + "\n" + formatMarks(chart) + escapeControls(footer)
	if countPoints(chart) == 0 {
		return DrawText(text)
	}
	inline := drawSVG(chart, svgOptions{width: savedChartWidth, hasTooltips: countPoints(chart) <= maxSavedTooltips})
	image := string(drawSVG(chart, svgOptions{width: savedChartWidth, isStandalone: true}))
	p := newPage("chart.css")
	p.add(`<div class="sk-box sk-chart"><div class="sk-figure" style="display:none">%s</div>`, inline)
	p.add(`<img alt="%s" src="data:image/svg+xml;base64,%s">`,
		describeChart(chart), base64.StdEncoding.EncodeToString([]byte(image)))
	p.add(`<div class="sk-caption">%s</div></div>`, footer)
	bundle := p.toBundle(text)
	bundle["image/svg+xml"] = marshalString(image)
	return bundle
}

func describeChart(chart explore.Chart) string {
	description := chart.Spec.Kind + " chart of " + chart.YTitle + " by " + chart.XTitle
	if chart.Spec.Series != nil {
		description += " and " + chart.SeriesTitle
	}
	return description
}

// formatMarks lists the first marks for a console. Each line ends with a line break.
func formatMarks(chart explore.Chart) string {
	var lines [][]string
	for _, series := range chart.Series {
		for _, point := range series.Points[:min(len(series.Points), staticRowCount-len(lines))] {
			line := []string{truncate(point.XText, maxConsoleCellLength), point.YText}
			if chart.Spec.Series != nil {
				line = append(line, truncate(formatGroup(series.Group), maxConsoleCellLength))
			}
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	text := alignColumns(lines, 0, map[int]bool{1: true}) + "\n"
	if omittedCount := countPoints(chart) - len(lines); omittedCount > 0 {
		text += "and " + formatCount(omittedCount, "more mark") + "\n"
	}
	return text
}
