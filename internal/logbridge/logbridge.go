// Package logbridge lets code that logs with zap write to a logr.Logger.
package logbridge

import (
	"slices"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Zap returns a logger that writes to log. logr has no warnings, so they become
// plain lines, and debugging lines have verbosity 1.
func Zap(log logr.Logger) *zap.Logger { return zap.New(core{log}) }

type core struct{ log logr.Logger }

func (c core) at(level zapcore.Level) logr.Logger { return c.log.V(max(0, -int(level))) }

func (c core) Enabled(level zapcore.Level) bool {
	return level >= zapcore.ErrorLevel || c.at(level).Enabled()
}

func (c core) With(fields []zapcore.Field) zapcore.Core {
	return core{c.log.WithValues(pairs(fields)...)}
}

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if entry.Level >= zapcore.ErrorLevel {
		c.log.Error(nil, entry.Message, pairs(fields)...)
	} else {
		c.at(entry.Level).Info(entry.Message, pairs(fields)...)
	}
	return nil
}

func (core) Sync() error { return nil }

func pairs(fields []zapcore.Field) (keysAndValues []any) {
	keysAndValues = slices.Grow(keysAndValues, 2*len(fields))
	for _, field := range fields {
		encoder := zapcore.NewMapObjectEncoder()
		field.AddTo(encoder)
		if value, ok := encoder.Fields[field.Key]; ok {
			keysAndValues = append(keysAndValues, field.Key, value)
		}
	}
	return keysAndValues
}
