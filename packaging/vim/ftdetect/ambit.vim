autocmd BufNewFile,BufRead *.ambit setfiletype ambit
