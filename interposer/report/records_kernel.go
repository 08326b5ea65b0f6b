package report

import "github.com/hsasan/hsasan/interposer/report/record"

func (c recorder) addKernelState(rec *record.Record, r *Report) {
	if d := r.Dispatch; d != nil {
		rec.Dispatch = &record.Dispatch{Grid: d.Grid, Workgroup: d.Workgroup, DynamicLDS: d.DynamicLDS}
		for _, a := range d.Arguments {
			rec.Dispatch.Arguments = append(rec.Dispatch.Arguments,
				record.Argument{Name: a.Name, Type: a.Type, Value: a.Value, Buffer: (*record.Buffer)(a.Buffer)})
		}
	}
	rec.Instructions = mapped(r.Instructions, func(in Instruction) record.Instruction {
		return record.Instruction{PC: hex(in.PC), Text: in.Text}
	})
	rec.Waves = mapped(r.Waves, c.waves)
	for i, region := range r.Regions {
		rec.Regions[i].Variable = region.Variable.record()
	}
}

func (c recorder) waves(w Waves) record.Waves {
	rec := record.Waves{Count: w.Count, Activity: string(w.Activity), Lane: record.Lane(w.First), Stack: c.stack(w.Stack)}
	if w.Activity == Polling {
		rec.Address, rec.Memory, rec.Value = hex(w.Address), w.Memory, hex(Address(w.Value))
	}
	return rec
}

func (v *Variable) record() *record.Variable {
	if v == nil {
		return nil
	}
	rec := &record.Variable{Name: v.Name, Storage: string(v.Storage), Type: v.Type, Offset: v.Offset, Size: v.Size, Nearest: v.Nearest}
	if v.ElementSize > 0 {
		rec.Element, rec.Elements = new(v.Element()), v.Size/v.ElementSize
	}
	return rec
}
