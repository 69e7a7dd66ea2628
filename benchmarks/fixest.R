# Reads a frame that fixest_peer.py wrote, then fits it once for each line of standard input.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
suppressMessages(library(fixest))
setFixest_nthreads(as.integer(arguments[4]))
read_column <- function(file) {
  path <- file.path(folder, file)
  switch(tools::file_ext(file),
    f8 = readBin(path, "double", file.size(path) / 8),
    i4 = readBin(path, "integer", file.size(path) / 4),
    txt = readLines(path)
  )
}
files <- list.files(folder)
frame <- as.data.frame(setNames(lapply(files, read_column), tools::file_path_sans_ext(files)))
covariance <- if (arguments[3] == "") "iid" else as.formula(paste("~", arguments[3]))
requests <- file("stdin", "r")
while (length(readLines(requests, 1)) > 0) {
  fit <- feols(as.formula(arguments[2]), frame, vcov = covariance, fixef.rm = "none", notes = FALSE)
  cat(format(c(coef(fit), se(fit)), digits = 17), "\n")
  flush(stdout())
}
