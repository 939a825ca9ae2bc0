package archive

import "io/fs"

func inodeOf(fs.FileInfo) (id inode, shared bool) { return inode{}, false }

// modeOf masks the made-up mode of a Windows file, which lets everyone write.
func modeOf(info fs.FileInfo) int64 { return int64(info.Mode().Perm() &^ 0o022) }
