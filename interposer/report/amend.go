package report

import "github.com/hsasan/hsasan/interposer/report/record"

// Amend accompanies a report that the program's own AddressSanitizer prints. The text adds
// only what that one could not know, which is the regions; the files get the whole report.
func (s *Sink) Amend(r *Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reported.Store(true)
	if s.files.wanted() {
		s.check(s.files.write([]record.Record{s.recorder.report(r.identity(s.recorder.root), r)}))
	}
	text := s.printer()
	text.WriteString(s.console.noticeText("the address in AddressSanitizer's report is a GPU runtime's:"))
	for _, region := range r.Regions {
		text.region(region)
	}
	s.console.write(text.String())
}
