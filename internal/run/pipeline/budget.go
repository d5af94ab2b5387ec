package pipeline

const mebibyte = 1 << 20

// Budget divides a memory limit among the parts of a load.
type Budget struct {
	// Workers is the number of cores that the memory can keep busy.
	Workers int
	// Chunk is the size of a piece of input.
	Chunk int
	// Group is the column memory of a live partition's row group. Groups of them
	// can be at each step: being gathered, encoded, and written.
	Group  int64
	Groups int
	// Portion is the column memory of one worker while spilled rows become files.
	Portion int64
	// Sort is the column memory of the rows that are sorted at a time. Unlike Group, it does not shrink with the files.
	Sort int64
	// Uploads is what the table format may hold.
	Uploads int64
}

// NewBudget plans for a limit on the process's memory, and on the size of a file.
func NewBudget(limit int64, workers int, maxFileSize int64) Budget {
	// The program's code and the garbage collector's slack take the rest.
	usable := max(limit-64*mebibyte, limit/4) * 15 / 16
	b := Budget{Workers: int(max(1, min(int64(workers), usable/(12*mebibyte)))), Uploads: usable / 4}
	b.Group = min(usable/6, 128*mebibyte)
	b.Sort = min(usable/6, 256*mebibyte)
	b.Groups = int(usable / 6 / b.Group)
	b.Portion = min(usable/4/int64(b.Workers)*5/4, b.Group)
	b.Group, b.Portion = min(b.Group, maxFileSize/2), min(b.Portion, maxFileSize/2)
	b.Chunk = int(min(2*mebibyte, b.Group/8, usable/32/int64(b.Workers)))
	return b
}
