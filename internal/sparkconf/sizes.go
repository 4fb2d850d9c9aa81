package sparkconf

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// minHeapMiB is the minimum of Spark's UnifiedMemoryManager. The conf spark.testing.reservedMemory changes it.
const minHeapMiB = 450

var (
	sizeKeys = []string{
		DriverMemory, ExecutorMemory, "spark.driver.memoryOverhead", "spark.executor.memoryOverhead",
		"spark.driver.maxResultSize", "spark.memory.offHeap.size",
	}
	// sizePattern is the syntax of Spark's JavaUtils.byteStringAs, and heapPattern that of the JVM's -Xmx.
	sizePattern = regexp.MustCompile(`^(-?\d{1,18})(?:([kmgtp])i?b?|(b))?$`)
	heapPattern = regexp.MustCompile(`^\d+[kmgt]?$`)
)

// ValidateSizes rejects a memory size with which no driver can start. isLocal means that DriverMemory becomes the
// JVM's -Xmx unchanged. An error omits the value, which may be a secret under the wrong key.
func ValidateSizes(conf map[string]string, isLocal bool) error {
	for _, key := range sizeKeys {
		value := strings.ToLower(strings.TrimSpace(conf[key]))
		if value == "" || strings.Contains(value, "${") { // Spark substitutes a reference.
			continue
		}
		match, isJVMOption := sizePattern.FindStringSubmatch(value), isLocal && key == DriverMemory
		if match == nil || isJVMOption && !heapPattern.MatchString(value) {
			return fmt.Errorf("%s must be an integer with the unit k, m, g or t, such as 1536m or 8g", key)
		}
		unit := match[2] + match[3]
		if unit == "" && !isJVMOption {
			unit = "m"
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		mebibytes := count * math.Pow(1024, float64(strings.Index("bkmgtp", unit)-2))
		isHeap := key == DriverMemory || key == ExecutorMemory
		if isHeap && mebibytes < minHeapMiB && conf["spark.testing.reservedMemory"] == "" {
			return fmt.Errorf("%s must be at least %dm, which is Spark's minimum", key, minHeapMiB)
		}
	}
	return nil
}
