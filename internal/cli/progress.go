package cli

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
)

const (
	redrawEvery = 100 * time.Millisecond
	// logEvery spaces the progress lines that stand in for the bar off a terminal.
	logEvery = 10 * time.Second
)

type progress struct {
	bar      *progressbar.ProgressBar
	phase    string
	total    int64
	reported time.Time
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // a broken terminal is no reason to stop
	}
}

var activities = map[loader.Phase]string{
	loader.PhaseChecking:   "Checking",
	loader.PhaseInferring:  "Scanning",
	loader.PhaseLoading:    "Loading",
	loader.PhaseRewriting:  "Rewriting",
	loader.PhaseWriting:    "Writing the files",
	loader.PhaseCommitting: "Updating the table",
	loader.PhaseVerifying:  "Having Athena count the rows",
}

func readsInput(phase loader.Phase) bool {
	return phase == loader.PhaseInferring || phase == loader.PhaseLoading || phase == loader.PhaseRewriting
}

func progressSentence(p loader.Progress) string {
	if !readsInput(p.Phase) {
		return activities[p.Phase]
	}
	text := fmt.Sprintf("%s: %s so far, from %s", activities[p.Phase], words.Plural(p.Rows, "row"), byteSize(p.Bytes))
	if p.TotalBytes > 0 {
		text += " of " + byteSize(p.TotalBytes)
	}
	if p.Rejected > 0 {
		text += ", and " + words.Plural(p.Rejected, "bad record")
	}
	return text
}

func (c *console) showProgress(p loader.Progress) {
	if c.width > 0 {
		if readsInput(p.Phase) {
			c.drawBar(string(p.Phase), activities[p.Phase]+" "+words.Plural(p.Rows, "row"), p.Bytes, p.TotalBytes)
		} else {
			c.drawBar(string(p.Phase), activities[p.Phase], -1, 0)
		}
		return
	}
	c.mutex.Lock()
	if c.progress.reported.IsZero() {
		c.progress.reported = time.Now()
	}
	due := time.Since(c.progress.reported) >= logEvery
	if due {
		c.progress.reported = time.Now()
	}
	c.mutex.Unlock()
	if due {
		c.step(progressSentence(p), slog.String("phase", string(p.Phase)), slog.Int64("bytes", p.Bytes), slog.Int64("total_bytes", p.TotalBytes),
			slog.Int64("rows", p.Rows), slog.Int64("rejected", p.Rejected))
	}
}

// drawBar starts a new bar with each phase, so that the rate and the time left are that phase's.
// Without a total it is a spinner, and with negative bytes one that shows no rate.
func (c *console) drawBar(phase, text string, bytes, total int64) {
	if c.quiet || c.width == 0 {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p := &c.progress
	if p.bar == nil || p.phase != phase || p.total != total {
		p.clear()
		length := total + 1 // a full bar would erase itself while the phase goes on
		if total == 0 {
			length = -1
		}
		p.phase, p.total = phase, total
		p.bar = progressbar.NewOptions64(length,
			progressbar.OptionSetWriter(c.out),
			progressbar.OptionSetDescription(text),
			progressbar.OptionSetWidth(max(min(c.width-66, 30), 5)),
			progressbar.OptionShowBytes(bytes >= 0),
			progressbar.OptionUseIECUnits(true),
			progressbar.OptionSetPredictTime(total > 0),
			progressbar.OptionThrottle(redrawEvery),
			progressbar.OptionSpinnerType(14),
			progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine of its own
			progressbar.OptionSetRenderBlankState(true),
		)
	}
	p.bar.Describe(text)
	if total > 0 {
		bytes = min(bytes, total)
	}
	_ = p.bar.Set64(max(bytes, 0))
}

func (c *console) endProgress() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.progress.clear()
	c.progress = progress{}
}
