" Vim syntax file for Ambit policies.
if exists('b:current_syntax')
  finish
endif
let s:cpoptions = &cpoptions
set cpoptions&vim

syntax case ignore
syntax sync minlines=100
" A keyword is a whole word of the policy: `read` in /srv/read is none.
syntax iskeyword 33-126,^34,^35,^44,128-255

" A rule's keyword counts only at the start of a rule, which goes on after a comma.
syntax match ambitStart /^\s*\k\@=/ nextgroup=ambitRule,ambitRestriction
syntax region ambitContinuation start=/,\s*\(#\|$\)\@=/ end=/^\s*[^[:space:]#]\@=/
      \ contains=ambitComment

syntax keyword ambitRule contained ambit checkout connect device draft env expect guard isolation limit
      \ listen load network param path read request require run scratch secret setenv socket
      \ image keep syscall use workdir write
syntax keyword ambitRestriction contained hide protect
syntax keyword ambitRestriction deny skipwhite nextgroup=ambitRule

syntax keyword ambitOption allow ask skipwhite nextgroup=ambitRule
syntax keyword ambitOption because best-effort default ech for http only optional private rate
      \ at directory file grace kill-largest shared-network size tcp tls total udp under upload

syntax keyword ambitTerm any cwd direct ebpf gvisor in-place socket-rules stand-ins vm
syntax keyword ambitTerm bandwidth cpu cpu-time disk-io file-size memory open-files output
      \ processes time

syntax match ambitNumber /\<\d[0-9.]*\a*\(\/\a\+\)\=\>/
syntax match ambitParameter /\$\h\w*\|\${\h\w*}/
syntax match ambitEscape /\\["\\]\|\$\$/ contained
syntax region ambitString start=/"/ end=/"\|$/ contains=ambitEscape,ambitParameter
syntax match ambitComment /#.*/ contains=@Spell

highlight default link ambitRule Statement
highlight default link ambitRestriction Exception
highlight default link ambitOption Type
highlight default link ambitTerm Constant
highlight default link ambitNumber Number
highlight default link ambitParameter Identifier
highlight default link ambitEscape SpecialChar
highlight default link ambitString String
highlight default link ambitComment Comment

let b:current_syntax = 'ambit'
let &cpoptions = s:cpoptions
unlet s:cpoptions
