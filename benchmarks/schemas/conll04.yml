Kill: {head: Peop, tail: Peop, says: "{head} killed {tail}."}
Live_In: {head: Peop, tail: Loc, says: "{head} is from {tail}."}
Located_In: {head: Loc, tail: Loc, says: "{head} is located in {tail}."}
OrgBased_In: {head: Org, tail: Loc, says: "{head} is based in {tail}."}
Work_For: {head: Peop, tail: Org, says: "{head} works for {tail}."}
